"""Whether a model's sentence for one fact can stand in for a template."""

import re

from d2t_jax.data.records import Fact
from d2t_jax.inputs.templates import fallback
from d2t_jax.matching import Matcher
from d2t_jax.systems.felix.parsing import marked_sentences
from d2t_jax.systems.felix.words import CLAIMS


def is_sound(fact: Fact, text: str, mend: bool) -> bool:
    """It states both values and no other number. With `mend` it is also plain, and adds nothing."""
    match = Matcher().match([fact], text)
    if match.missing or match.invented_numbers:
        return False
    if not mend:
        return True
    sentence, *others = marked_sentences(text, [fact])
    wording = sentence.text
    for start, end in reversed(sentence.values):
        wording = f"{wording[:start]}_{wording[end:]}"
    given = set(re.findall(r"\w+", " ".join(fallback(fact)).lower()))
    added = [x for x in re.finditer(r"[^\W_]+", wording) if x[0].lower() not in given]
    has_name = any(word[0][0].isupper() and word.start() for word in added)
    claims = any(word[0].lower() in CLAIMS for word in added)
    return text.endswith(".") and not (others or has_name or claims)
