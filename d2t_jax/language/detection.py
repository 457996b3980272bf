"""The language of a file's texts, which is named by the user or detected once."""

import functools
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from d2t_jax.errors import require
from d2t_jax.language.words import FUNCTION_WORDS, lower_words

if TYPE_CHECKING:
    import babel

UNDETERMINED = "und"
"""The code for texts that are not English, and too short to tell what they are."""
WIDELY_READ = ("en", "de", "fr", "es", "it", "pt", "nl")
"""The languages whose names of months and units are understood in any file."""
COMMON = (
    *WIDELY_READ,
    *("sv", "da", "no", "fi", "pl", "cs", "ro", "hu", "tr", "el", "ru", "uk"),
    *("ar", "he", "hi", "ja", "ko", "zh", "id", "vi", "th"),
)
# A line or two can look more like Galician than Spanish, or like nothing. These weights decide
# such cases, and a few sentences outweigh them.
_PRIORS = dict.fromkeys(COMMON, 1.0) | {"en": 3.0}
_RARE_PRIOR = 0.05
_LEAST_CERTAINTY = 0.6
_MOST_CHARACTERS = 20_000


class Language:
    """A language by its code, such as de or pt-BR. Without one, `texts` show it when it matters."""

    def __init__(self, code: str | None = None, texts: Iterable[str] = ()) -> None:
        self._named, self._texts = code, texts

    @functools.cached_property
    def code(self) -> str:
        return self._named or _detect(" ".join(self._texts)[:_MOST_CHARACTERS])

    @functools.cached_property
    def base(self) -> str:
        """The code without its country: pt for pt-BR."""
        return base_of(self.code)

    @property
    def is_english(self) -> bool:
        return self.base == "en"

    @property
    def locale(self) -> "babel.Locale | None":
        """None if CLDR does not know the language."""
        return locale_of(self.code) or locale_of(self.base)


ENGLISH = Language("en")


def base_of(code: str) -> str:
    return re.split("[-_]", code.strip().lower())[0]


def check_code(code: str) -> None:
    require(
        bool(re.fullmatch(r"[A-Za-z]{2,3}(?:[-_][A-Za-z\d]{1,8})*", code)),
        f"{code!r} is not the code of a language. Give one such as en, de or pt-BR.",
    )


@functools.cache
def locale_of(code: str) -> "babel.Locale | None":
    import babel

    try:
        return None if code == UNDETERMINED else babel.Locale.parse(code.replace("-", "_"))
    except (babel.UnknownLocaleError, ValueError):
        return None


def _detect(text: str) -> str:
    if not any(map(str.isalpha, text)):
        return "en"
    odds = {code: p * _PRIORS.get(code, _RARE_PRIOR) for code, p in _identifier().rank(text)}
    best = max(odds, key=odds.__getitem__)
    if best in ("en", "zxx"):  # The second is for codes and numbers.
        return "en"
    if odds[best] >= _LEAST_CERTAINTY * sum(odds.values()):
        return best
    words = lower_words(text)
    return "en" if 2 * sum(word in FUNCTION_WORDS for word in words) > len(words) else UNDETERMINED


@functools.cache
def _identifier() -> Any:
    """Loading its model takes most of a second, and 100 MiB."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
