"""Gives each open word of the examples its role: a noun, a verb, a modifier and so on.

There is no parser for every language, and none is needed to tell what a sentence can do without.
The closed classes give its frame. The other words get their roles from their places in that frame,
from the places that they have in other examples, and in English from a dictionary.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from d2t_jax.language import number_words, parts_of_speech
from d2t_jax.systems.patterns.drafting.mentions import Mentions
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokenizing import Tokenizer
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, Tokens, at, find, segment

_MODALS = ("will", "can", "cannot", "do", "does", "did")
_BEFORE_NOUN = Role.DETERMINER | Role.PREPOSITION | Role.FIGURE
_BEGINS_OBJECT = Role.DETERMINER | Role.FIGURE | Role.SIGN | Role.NEGATION


class _Surroundings(NamedTuple):
    """Those of a word that may be a verb."""

    before: Token
    after: Token
    has_subject: bool
    has_object: bool
    follows_verb: bool
    precedes_verb: bool


def _is_english_verb(tag: str, is_known: bool, around: _Surroundings) -> bool:
    """The dictionary has one tag for a word, so "costs" is a noun there."""
    before, after = around.before, around.after
    is_leading = tag in ("VBD", "VBN") and before.role in Role.EDGE | Role.BREAK
    if (
        tag[:2] not in ("VB", "NN")
        or tag == "VBG"
        or (
            is_leading
            and after.role is Role.PREPOSITION
            and (before.role is Role.EDGE or around.follows_verb or around.precedes_verb)
        )
    ):
        return False
    if is_known or around.has_subject or tag in ("VBZ", "VBP"):
        return True
    follows_noun = before.role in Role.NAME | Role.OTHER
    is_first = not (around.follows_verb or around.precedes_verb)
    is_continued = after.role in Role.PREPOSITION | Role.NAME and after.word != "of"
    if tag in ("VBD", "VBN"):
        is_joined = before.role is Role.COORDINATOR and around.has_object
        return (follows_noun and is_first and after.word != "by") or is_joined
    if tag == "NNS":
        is_resumed = before.text == "," and is_first
        is_continued |= before.role is Role.NAME and after.role is Role.OTHER
        return around.has_object or ((follows_noun or is_resumed) and is_first and is_continued)
    is_order = before.role is Role.EDGE and not around.precedes_verb
    is_plural = follows_noun and before.word.endswith("s")
    if tag == "VB":
        return around.has_object or is_continued or (is_plural and before.role is Role.OTHER)
    return around.has_object and (is_plural or is_order)


def _is_english_participle(tokens: Sequence[Token], place: int) -> bool:
    """True of the last words of "is sold", "does not take" and "a tutor offering"."""
    token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
    if before.role in Role.AUXILIARY | Role.NEGATION:
        verb = at(tokens, find(tokens, ~Role.NEGATION, place - 1, -1))
        is_passive = parts_of_speech.is_participle(token.word) and after.role is not Role.OTHER
        return is_passive or verb.word.removesuffix("n't") in _MODALS
    follows_noun = before.role is Role.OTHER and parts_of_speech.tag(before.word).startswith("NN")
    is_compound = at(tokens, place - 2).role is Role.DETERMINER
    has_object = after.role in Role.SLOT | Role.DETERMINER
    return token.word.endswith("ing") and follows_noun and has_object and not is_compound


def _is_past_with_figure(tokens: Sequence[Token], place: int) -> bool:
    """True of "rose" in "said that sales rose 4%", which is a second verb."""
    before, after = at(tokens, place - 1), at(tokens, place + 1)
    has_subject = before.role is Role.OTHER and parts_of_speech.tag(before.word).startswith("NN")
    is_past = parts_of_speech.is_participle(tokens[place].word)
    return is_past and has_subject and after.role is Role.FIGURE


def _is_of_phrase(tokens: Sequence[Token], place: int) -> bool:
    """True of all the tokens of "bright two-bed, two-bath flat"."""
    token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
    if token.role is Role.FIGURE:
        return after.role is Role.OTHER and after.text.startswith("-")
    if token.text == ",":
        is_compound = after.role is Role.FIGURE and _is_of_phrase(tokens, place + 1)
        return is_compound and before.role is Role.OTHER
    return token.role in Role.OTHER | Role.NAME


class Tagger:
    def __init__(self, table: ExampleTable, mentions: Mentions) -> None:
        self._table, self._code, self._classes = table, table.language.base, table.classes
        sentences = map(Tokenizer(table).sentences, table.texts, mentions.of)
        cut = list(map(list, sentences))
        self._verbs, self._nouns = set[str](), set[str]()
        for tokens in itertools.chain.from_iterable(cut):
            self._learn(tokens)
        # A verb that is clear in one sentence is then known in the others.
        tagged = [x for own in itertools.chain.from_iterable(cut) for x in self._tagged(list(own))]
        self._verbs |= {token.word for token in tagged if token.role is Role.VERB}
        if self._code == "en":  # "It flowers" and "red flowers"
            self._nouns |= {token.word for token in tagged if token.role is Role.NOUN}
        self.examples = [list(map(self._tagged, own)) for own in cut]
        """The sentences of each."""

    def _learn(self, tokens: Sequence[Token]) -> None:
        """A word after the subject is a verb, and one that stands alone after "the" a noun."""
        for place, token in enumerate(tokens):
            before, after = at(tokens, place - 1), at(tokens, place + 1)
            if token.role is not Role.OTHER:
                continue
            is_subject = before.word in self._classes.pronouns and before.role is Role.PRONOUN
            if place == 1 and (is_subject or before.column == self._table.subject):
                self._verbs |= {token.word} if token.text.islower() else set()
            elif before.role in _BEFORE_NOUN and after.role not in Role.OTHER | Role.SLOT:
                self._nouns.add(token.word)

    def _tagged(self, tokens: list[Token]) -> Tokens:
        for place in range(len(tokens)):
            tokens[place] = tokens[place].but(role=self._in_context(tokens, place))
        for place, token in enumerate(tokens):  # "as sales rose"
            following = at(tokens, find(tokens, ~(Role.OTHER | Role.NAME), place + 1))
            is_late = find(tokens, Role.FINITE) < place
            if token.word == "as" and following.role is Role.VERB and is_late:
                tokens[place] = token.but(role=Role.COORDINATOR)
        runs = itertools.groupby(range(len(tokens)), lambda x: _is_of_phrase(tokens, x))
        for run in [list(own) for is_open, own in runs if is_open]:
            head = self._head(tokens, run)
            for place in (x for x in run if tokens[x].role in Role.OTHER | Role.BREAK):
                tokens[place] = tokens[place].but(role=self._beside_head(tokens, place, head))
        return tuple(tokens)

    def _in_context(self, tokens: Sequence[Token], place: int) -> Role:
        """Tells the verbs from the other open words, and "der" or "het" as a pronoun."""
        token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
        if token.role is Role.DETERMINER and self._code == "de" and before.text == ",":
            is_relative = not after.text[:1].isupper() and after.role not in Role.NAME | Role.OTHER
            return Role.RELATIVE if is_relative else token.role
        if token.word in ("den", "det", "het") and self._code != "de":
            is_verb = after.word.endswith(self._classes.finite_endings) and (
                after.word in self._verbs
                or at(tokens, place + 2).role in _BEGINS_OBJECT
                or self._code == "sv"
            )
            return (
                Role.PRONOUN if is_verb or after.role not in Role.OTHER | Role.NAME else token.role
            )
        if token.role is Role.OTHER and token.space and token.word[:1].isalpha():
            if self._code == "en" and _is_english_participle(tokens, place):
                return Role.PARTICIPLE
            if self._code == "en" and _is_past_with_figure(tokens, place):
                return Role.VERB
            own = segment(tokens, place)
            has_verb = any(tokens[x].role in Role.FINITE for x in own)
            if not (has_verb or token.column) and self._is_verb(tokens, place):
                return Role.VERB
        return token.role

    def _is_verb(self, tokens: Sequence[Token], place: int) -> bool:
        token, after = tokens[place], at(tokens, place + 1)
        before = at(tokens, find(tokens, ~Role.MODIFIER, place - 1, -1))
        is_known = token.word in self._verbs - self._nouns
        is_score = before.role is Role.FIGURE and bool(before.anchors)
        if not token.text.islower() or (before.role in _BEFORE_NOUN and not is_score):
            return before.role is Role.FIGURE and is_known
        start = max((n + 1 for n in range(place) if tokens[n].text in ";:–—"), default=0)
        later = tokens[place + 1 : find(tokens, Role.COORDINATOR | Role.RELATIVE, place)]
        around = _Surroundings(
            before,
            after,
            has_subject=before.role in Role.PRONOUN | Role.RELATIVE,
            has_object=after.role in _BEGINS_OBJECT | Role.PRONOUN and after.word != "'s",
            follows_verb=any(x.role in Role.FINITE for x in tokens[start:place]),
            precedes_verb=any(x.role is Role.AUXILIARY or x.word in self._verbs for x in later),
        )
        if self._code == "en":
            if (
                place == start + 1
                and before.role is Role.NAME
                and parts_of_speech.is_participle(token.word)
            ):
                return after.word != "by"
            is_owned = at(tokens, place - 2).word in (*self._classes.owners, "whose")
            if is_owned and before.role is Role.NAME and not around.has_object:
                return False
            return _is_english_verb(parts_of_speech.tag(token.word), is_known, around)
        if is_known or around.has_subject:
            return True
        if token.word.endswith(self._classes.participle_endings):
            return False
        is_first = not (around.follows_verb or around.precedes_verb)
        if not token.word.endswith(self._classes.finite_endings):
            # A strong verb has no ending: "Orla schlug Sund".
            return (
                is_first
                and place == start + 1
                and before.role is Role.NAME
                and not self._classes.is_romance
            )
        if around.has_object:
            return True
        if before.role in Role.EDGE | Role.COORDINATOR | Role.BREAK | Role.NEGATION:
            # "Dispone de" has no subject, and "Casa de" no verb.
            may_lack_subject = (
                around.follows_verb or not self._classes.pronouns or before.role is Role.BREAK
            )
            is_noun = token.word in self._nouns or self._table.is_a_value(token.word)
            return may_lack_subject and after.role in Role.PREPOSITION | Role.NAME and not is_noun
        is_sentence = tokens[start].role is not Role.OTHER or not self._classes.is_romance
        is_next_better = (
            after.role is Role.OTHER
            and before.role is not Role.NAME
            and self._is_verb(tokens, place + 1)
        )
        return is_sentence and is_first and not is_next_better

    def _head(self, tokens: Sequence[Token], run: Sequence[int]) -> int | None:
        """The place of the noun among some open words and slots, if they have one."""

        def is_noun(token: Token) -> bool:
            if token.role in Role.FIGURE | Role.BREAK:
                return False
            if token.role is Role.NAME or token.text.lstrip("-")[:1].isupper():
                return True
            if self._code == "en":
                return parts_of_speech.tag(token.word.split("-")[-1]).startswith("NN")
            is_named = any(self._table.is_named(key, token.word) for key in self._table.names)
            return self._code != "de" and (token.word in self._nouns or is_named)

        nouns = [place for place in run if is_noun(tokens[place])]
        if (
            at(tokens, run[0] - 1).role is Role.FIGURE
            and self._table.is_unit(tokens[run[0]].word)
            and not self._classes.is_romance
            and self._code != "en"
        ):
            nouns = nouns or [run[0]]
        before = at(tokens, find(tokens, ~Role.MODIFIER, run[0] - 1, -1))
        last = tokens[run[-1]]
        if (
            self._code == "en"
            and before.role is Role.DETERMINER
            and parts_of_speech.tag(last.word) in ("VB", "VBP", "VBZ")
        ):
            nouns.append(run[-1])
        leads = Role.DETERMINER if self._code in ("de", "en") else _BEFORE_NOUN | Role.EDGE
        if not nouns and before.role in leads:
            nouns = list(run)
        return nouns[0 if self._classes.is_romance else -1] if nouns else None

    def _beside_head(self, tokens: Sequence[Token], place: int, head: int | None) -> Role:
        token, before, after = tokens[place], at(tokens, place - 1), at(tokens, place + 1)
        is_english = self._code == "en"
        tag = parts_of_speech.tag(token.word) if is_english else ""
        is_noun = self._table.is_unit(token.word) or (self._code == "de" and token.text.istitle())
        # A number that is no slot cannot go by itself: "for four people" is not "for people".
        is_number = number_words.is_numeral(token.word, self._code)
        if place == head or is_number or (before.role is Role.FIGURE and token.space and is_noun):
            return Role.NOUN
        is_participle = tag in ("VBN", "VBD", "VBG") or token.word.endswith(
            self._classes.participle_endings
        )
        if token.role is Role.BREAK:
            return Role.MODIFIER
        if head is not None and place < head:
            # Neither of "to lead Orla past Sund" describes a noun.
            is_link = (
                before.role is after.role is Role.NAME
                and at(tokens, place - 2).role is not Role.DETERMINER
            )
            is_verb = before.word == "to" or (tag.startswith("VB") and before.role in Role.OPEN)
            if is_link or (is_english and is_verb and after.role is Role.NAME):
                return Role.OTHER
            if tag == "NNS" and token.space:  # "Applications close"
                return Role.NOUN
            is_leading = tag == "VBG" and before.role in Role.BOUNDARY | Role.PREPOSITION
            return Role.PARTICIPLE if is_leading else Role.MODIFIER
        if is_participle and (is_english or after.role is Role.PREPOSITION or head is None):
            return Role.PARTICIPLE
        if tag.startswith("RB") and (token.word.endswith("ly") or after.role is Role.OTHER):
            return Role.MODIFIER
        if head is not None and self._classes.is_romance:
            return Role.MODIFIER
        is_adverb = before.role is Role.VERB and after.role is Role.PREPOSITION
        return (
            Role.MODIFIER
            if is_adverb and not (is_english or self._classes.is_romance)
            else Role.OTHER
        )
