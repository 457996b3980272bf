"""Cuts an example into sentences of tokens: its slots, its small words, and the other words."""

import itertools
import re
from collections.abc import Iterator, Sequence

from d2t_jax.language import parts_of_speech
from d2t_jax.language.negation import is_negation
from d2t_jax.language.sentences import sentence_starts
from d2t_jax.systems.patterns.drafting.candidates import WORD, Mention
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, at

_ELIDED = r"(?i:\b(?:[cdjlmnst]|(?:jus)?qu|un|[adns]\w?ll)['’](?=\w|$))"
_TOKEN = rf"\d+(?:[.,:]\d+)*\w*|[-'’°]?{WORD}[²³\d]*(?:[-'’/]{WORD})*(?:\.(?= ?[a-z\d]))?-?|\S"
_BREAKS = ",;:()–—-"
_LONGEST_SENTENCE = 80
_LONG_DECIMALS = re.compile(r"[.,]\d{4}")


class Tokenizer:
    def __init__(self, table: ExampleTable) -> None:
        self._table, self._code, self._classes = table, table.language.base, table.classes
        self._token = re.compile(f"{_ELIDED}|{_TOKEN}" if self._classes.is_romance else _TOKEN)
        self._capitalised = {
            word for text in table.texts for word in re.findall(rf"(?<=[\w,] ){WORD}", text)
        }

    def sentences(self, text: str, mentions: Sequence[Mention]) -> Iterator[list[Token]]:
        starts = [
            x for x in sentence_starts(text) if not any(y.start < x < y.end for y in mentions)
        ]
        # The last letter of "9 °C." or of "class A." is no initial.
        ends = {x.end for x in mentions} | {x.end() for x in re.finditer(r"°\w", text)}
        starts += [
            x.end()
            for x in re.finditer(r"\. +(?=\w)", text)
            if x.start() in ends and text[x.end()].isupper()
        ]
        for start, end in itertools.pairwise([0, *sorted(set(starts)), len(text)]):
            tokens: list[Token] = []
            for mention in (x for x in mentions if start <= x.start < end):
                tokens += self._words(text, start, mention.start)
                self._append(tokens, mention, text)
                start = mention.end
            tokens += self._words(text, start, end)
            while tokens and tokens[-1].text in ".!…。":
                tokens.pop()
            if tokens and len(tokens) <= _LONGEST_SENTENCE and tokens[-1].text != "?":
                tokens[0] = tokens[0].but(space=" ")
                yield [
                    self._uncapitalised(token) if at(tokens, n - 1).text in ":" else token
                    for n, token in enumerate(tokens)
                ]

    def _uncapitalised(self, token: Token) -> Token:
        is_name = token.text in self._capitalised or not token.text[1:].islower()
        is_open = token.role is Role.OTHER and token.word not in self._classes.limiters
        is_kept = is_open and len(token.text) > 1 and (is_name or self._code == "de")
        return token if is_kept or token.slot else token.but(text=token.word)

    def _words(self, text: str, start: int, end: int) -> Iterator[Token]:
        for found in self._token.finditer(text, start, end):
            space = " " * (text[found.start() - 1].isspace() or not found.start())
            token = Token(found[0], Role.OTHER, space)
            if self._code == "en" and token.word in ("it's", "he's", "she's", "there's"):
                yield from (Token(found[0][:-2], Role.PRONOUN, space), Token("is", Role.AUXILIARY))
            else:
                yield token.but(role=self._closed_role(token))

    def _closed_role(self, token: Token) -> Role:
        word, classes = token.word, self._classes
        if not any(map(str.isalnum, word)):
            is_break = word in _BREAKS and (token.space or word not in "-–")
            return Role.BREAK if is_break else Role.SIGN
        for words, role in (
            (classes.auxiliaries, Role.AUXILIARY),
            (classes.determiners | {"'s"}, Role.DETERMINER),
            (classes.prepositions, Role.PREPOSITION),
            (classes.coordinators, Role.COORDINATOR),
            (classes.relatives, Role.RELATIVE),
            (classes.persons | set(classes.pronouns), Role.PRONOUN),
            (classes.connectives, Role.MODIFIER),
        ):
            if word in words:
                return role
        if (
            self._code == "en"
            and parts_of_speech.tag(word) == "IN"
            and word not in classes.limiters
        ):
            return Role.PREPOSITION
        is_french_ne = self._code == "fr" and word in ("ne", "n'")
        return Role.NEGATION if is_negation(word) or is_french_ne else Role.OTHER

    def _append(self, tokens: list[Token], mention: Mention, text: str) -> None:
        """Adds a slot. The words before a number may hold for its own row alone."""
        token = mention.token.but(space=" " * text[mention.start - 1].isspace())
        if token.anchors and at(tokens, len(tokens) - 2).column in token.anchors:
            tokens[-1] = tokens[-1].but(role=Role.SIGN)  # The colon of a score
        has_currency = tokens and tokens[-1].role is Role.SIGN and tokens[-1].space
        signs = [tokens.pop()] if has_currency else []
        if token.role is Role.FIGURE and tokens:
            is_about = tokens[-1].word in self._classes.approximators
            is_long = any(map(_LONG_DECIMALS.search, self._table.values[token.column]))
            rounded = mention.rounded if is_about or is_long else None
            token = rounded.but(space=token.space) if rounded else token
            if rounded and is_about:
                tokens[-1] = tokens[-1].but(role=Role.SIGN, anchors=frozenset([token.column]))
            elif self._drop_hedges(tokens, mention.is_inexact) and not signs:
                token = token.but(space=" ")
            if self._is_praise(tokens, text[mention.end :]):
                del tokens[-2:]
        tokens += [*signs, token]

    def _drop_hedges(self, tokens: list[Token], may_be_bound: bool) -> bool:
        """Takes "just under" and "only" from the end, and tells whether there were any."""
        hedges, length = self._classes.limiters | self._classes.approximators, len(tokens)
        if may_be_bound and tokens[-1].word in self._classes.genitives and length > 1:
            # "plus de 300" and "près de 300"
            is_hedge = tokens[-2].word in hedges or tokens[-2].role is Role.PREPOSITION
            del tokens[length - 2 * is_hedge :]
        while tokens and tokens[-1].word.rstrip(".") in hedges:
            if tokens[-1].role is Role.PREPOSITION and not may_be_bound:
                break
            may_be_bound = False
            tokens.pop()
            if tokens and tokens[-1].word in ("au", "al"):  # "au moins", "al menos"
                tokens.pop()
        return len(tokens) < length

    def _is_praise(self, tokens: Sequence[Token], rest: str) -> bool:
        """True of "a mere" before "7 kg", but not of "a light" before "7 kg frame"."""
        if self._code != "en" or at(tokens, len(tokens) - 2).word not in ("a", "an"):
            return False
        second = re.match(rf" ?{WORD} ({WORD})", rest)
        has_noun = rest.startswith("-") or (second and not self._table.is_closed_class(second[1]))
        return not has_noun and parts_of_speech.is_adjective(tokens[-1].word)
