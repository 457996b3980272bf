"""The lines that do not come from an example: for the columns and rows that those leave unsaid."""

import collections
import itertools
import re
from collections.abc import Iterator

from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.splits import spread
from d2t_jax.language import dates, parts_of_speech
from d2t_jax.language.column_names import name_and_unit, name_words
from d2t_jax.language.units import SIGNS
from d2t_jax.systems.patterns.drafting.mining import DraftLine, MinedLines
from d2t_jax.systems.patterns.drafting.rules import Rule
from d2t_jax.systems.patterns.drafting.table import ExampleTable
from d2t_jax.systems.patterns.drafting.tokens import Role, Token, Tokens, at, columns_of, find
from d2t_jax.systems.patterns.lines import Condition, column_key, escaped, typed
from d2t_jax.systems.patterns.system import labelled
from d2t_jax.templates import Slot, Template
from d2t_jax.templates.wording import template_for

_MOST_CELLS = 200
_COST = 300
_SUMMARY = {
    "first": "The first {name} of {subject} is {object}.",
    "first.at": "The first {name} of {subject} dates from {object}.",
    "last": "The last {name} of {subject} is {object}.",
    "last.at": "The last {name} of {subject} dates from {object}.",
    "change": "The {name} of {subject} changed by {object} from first to last.",
    "lowest": "The lowest {name} of {subject} is {object}.",
    "lowest.at": "The lowest {name} of {subject} is that of {object}.",
    "lowest.times": "The lowest {name} of {subject} occurs {object} times.",
    "highest": "The highest {name} of {subject} is {object}.",
    "highest.at": "The highest {name} of {subject} is that of {object}.",
    "highest.times": "The highest {name} of {subject} occurs {object} times.",
}
"""For each fact of a series. The built-in wording knows these only all together."""


def plain_lines(table: ExampleTable, key: str) -> list[str]:
    """A column's lines in the built-in wording, as a file has them: one, or one for each answer."""
    lines = []
    for said in table.answers(key) or [""]:
        parts = _template(table, key, said).parts
        sentence = "".join(escaped(x) if isinstance(x, str) else typed(x) for x in parts)
        lines.append(sentence + (said and str(Condition(table.names[key], (said,)))))
    return lines


def _template(table: ExampleTable, key: str, said: str) -> Template:
    """With `said`, it is for that answer."""
    names = {"subject": table.names[table.subject], "object": table.names[key]}
    if not table.language.is_english:
        return labelled(*names.values())
    for part, sentence in _SUMMARY.items():
        series = table.names[key].removesuffix(f".{part}")
        if series != table.names[key] and column_key(f"{series}.lowest") in table.names:
            pieces = re.split(
                r"\{(subject|object)\}", sentence.replace("{name}", name_words(series))
            )
            return Template(tuple(pieces[::2]), tuple(Slot(names[x]) for x in pieces[1::2]))
    cells = [said] if said else spread(list(table.values[key]), _MOST_CELLS)
    is_dated = all(map(dates.readings, table.values[table.subject]))
    template = template_for(as_predicate(table.names[key]), cells, is_dated)
    return template.with_slots(Slot(names[x.name], x.format, x.forms) for x in template.slots)


class PlainLines:
    """They take over what the examples show: the pronoun, and each value's format and unit."""

    def __init__(self, table: ExampleTable, mined: MinedLines) -> None:
        self._table, self._mined = table, mined
        self._uses: dict[str, list[tuple[Tokens, int]]] = collections.defaultdict(list)
        for tokens in mined.sentences:
            for place, token in enumerate(tokens):
                if token.role in Role.SLOT:
                    self._uses[token.column].append((tokens, place))

    def __iter__(self) -> Iterator[DraftLine]:
        table = self._table
        for key in table.columns:
            for said in table.answers(key) or [""]:
                rules = (Rule.stating(key, said),) if said else ()
                for tokens in self._sentences(key, said):
                    marked = tokens[-1].but(rules=(*tokens[-1].rules, *rules))
                    yield self._line((*tokens[:-1], marked, Token("", Role.SIGN, "", key)))
            yield from self._silences(key)
        if table.sides and table.scores:
            yield from self._results()

    def _line(self, tokens: Tokens) -> DraftLine:
        """It is marked outside English, where it is no sentence, and if it guesses at an owner."""
        table, mined = self._table, self._mined
        is_guess = table.subject in columns_of(tokens) and not mined.subjects.is_owner
        is_marked = bool(mined.lines) and not table.language.is_english
        is_marked |= is_guess and not table.sides
        for key in columns_of(tokens) & self._table.signed:
            tokens = self._minus_first(tokens, key)
        return DraftLine(tokens, "plain", _COST, is_marked)

    def _minus_first(self, tokens: Tokens, key: str) -> Tokens:
        """The minus of -$5 stands before the currency."""
        name = self._table.variable(key)
        for place, (sign, figure) in enumerate(itertools.pairwise(tokens)):
            if figure.column == key and not figure.space and sign.text in set(SIGNS):
                slot = f'{{{{ "-" if {name} < 0 else "" }}}}{sign.text}'
                slot += f"{{{{ {name} | abs | number }}}}"
                return (*tokens[:place], figure.but(slot=slot, space=" "), *tokens[place + 2 :])
        return tokens

    def _silences(self, key: str) -> Iterator[DraftLine]:
        """Where the examples always pass over a no or a zero, its line has no words."""
        table = self._table
        for value in (x for x in (*table.answers(key), "0") if table.is_no(key, x)):
            pairs = zip(table.example_rows, self._mined.stated, strict=True)
            said = [key in stated for row, stated in pairs if table.value(key, row) == value]
            is_silent = not any(said) and len(said) > (value != "0")
            is_silent &= not (value == "0" and self._mined.is_worded(key, value))
            if is_silent and key not in (*table.scores, *table.signed):
                token = Token("", Role.SIGN, column=key, rules=(Rule.stating(key, value),))
                yield DraftLine((token,), "adapted")

    def _value(self, key: str) -> Tokens:
        """The column's usual slot, with the sign or the unit that most examples give it."""
        table, uses = self._table, self._uses[key]
        slots = [x[n].slot for x, n in uses if not re.search(r"\| (round|abs|ordinal)", x[n].slot)]
        slot = max(slots, key=len) if slots and "date(" in slots[0] else self._mined.slots[key]
        slot = slots[0] if slots and key in table.lists else slot
        value = Token("", Role.FIGURE if key in table.numeric else Role.NAME, column=key, slot=slot)
        around = collections.Counter[tuple[Tokens, Tokens]]()
        for tokens, place in uses if key in table.numeric else ():
            before, after = at(tokens, place - 1), at(tokens, place + 1)
            is_unit = after.role is Role.SIGN or table.is_unit(after.word)
            signs: Tokens = (before,) if before.role is Role.SIGN and before.space else ()
            end = find(tokens, ~Role.SIGN, place + 1)
            end += not at(tokens, end).space and at(tokens, end).role is Role.NOUN  # The C of °C
            units = tokens[place + 1 : max(end, place + 2)] if is_unit else ()
            around[signs, tuple(x.but(anchors=frozenset(), cost=0) for x in units)] += 1
        signs, units = around.most_common(1)[0][0] if around else ((), ())
        return (*signs, value.but(space="" if signs else " "), *units)

    def _sentences(self, key: str, said: str) -> Iterator[Tokens]:
        table, mined = self._table, self._mined
        label = name_and_unit(name_words(table.names[key]))[0]
        # A name that recurs, as a winner's does, is not what the row's values describe.
        is_event = table.sides or 1.2 * len(table.values[table.subject]) < len(table.rows)
        is_unowned = not (table.sides or mined.subjects.is_owner or mined.subjects.pronouns)
        is_event = is_event or (is_unowned and not parts_of_speech.is_participle(label))
        if mined.lines and not table.language.is_english:
            label = re.sub(r" ?[(\[].*", "", table.names[key]).replace("_", " ")
            colon = " :" if table.language.base == "fr" else ":"
            yield (Token(label + colon, Role.NOUN), *self._value(key))
        elif mined.lines and is_event and not said and not label.endswith("s"):
            verb = "was" if table.sides else "is"
            yield (Token(f"the {label} {verb}", Role.NOUN), *self._value(key))
        elif not mined.lines:
            yield self._tokens(_template(table, key, said), key, is_bare=True)
        else:
            template = _template(table, key, said)
            is_count = any(label in x.forms for x in template.slots if x.forms)
            if is_count and is_unowned:
                figure = (token for token in self._value(key) if token.column)
                yield (Token(f"the number of {label} is", Role.NOUN), *figure)
            tokens = self._tokens(template, key)
            place = next(n for n, x in enumerate(tokens) if x.column == table.subject)
            subjects = (
                [(Token("the match", Role.NOUN),)]
                if table.sides
                else [*mined.subjects.pronouns, *mined.subjects.names]
            )
            if table.sides:
                tokens = tuple(
                    x.but(text=parts_of_speech.past(x.text)) if x.role is Role.VERB else x
                    for x in tokens
                )
            for subject in subjects:
                yield self._with_subject(tokens, place, subject)

    def _with_subject(self, tokens: Tokens, place: int, subject: Tokens) -> Tokens:
        """ "The colour of it" becomes "Its colour"."""
        word = subject[0].word
        if place and subject[0].role is Role.PRONOUN:
            if tokens[0].word == "the" and tokens[place - 1].word == "of":
                owner = subject[0].but(
                    text={"he": "his", "she": "her"}.get(word, "its"), role=Role.DETERMINER
                )
                return (owner, *tokens[1 : place - 1], *tokens[place + 1 :])
            subject = (subject[0].but(text={"he": "him", "she": "her"}.get(word, word)),)
        return (*tokens[:place], *subject, *tokens[place + 1 :])

    def _tokens(self, template: Template, key: str, is_bare: bool = False) -> Tokens:
        table, tokens, space = self._table, list[Token](), " "
        for place, part in enumerate(template.parts):
            if isinstance(part, str):
                for found in re.finditer(r"(\s*)(\S+)", part):
                    is_verb = len(tokens) == 1 and tokens[0].column == table.subject and found[1]
                    tokens.append(Token(found[2], Role.VERB if is_verb else Role.OTHER, found[1]))
                space = " " * part.endswith(" ")
            elif part.name == table.names[table.subject]:
                tokens.append(Token("", Role.NAME, space, table.subject, typed(part)))
            elif part.forms or is_bare:
                tokens.append(Token("", Role.NOUN, space, key * (not part.forms), typed(part)))
            else:
                value = self._value(key)
                is_last = template.parts[place + 1 :] == (".",) and space
                value = value if is_last else tuple(x for x in value if x.column)
                tokens += [value[0].but(space=space), *value[1:]]
        if tokens[-1].text.endswith("."):
            last = tokens.pop()
            tokens += [last.but(text=last.text[:-1])] if last.text != "." else []
        return (
            tokens[0].but(text=tokens[0].word if tokens[0].text.istitle() else tokens[0].text),
            *tokens[1:],
        )

    def _results(self) -> Iterator[DraftLine]:
        """A match's result, for the scores that no example has words for."""
        table = self._table
        for step in (1, -1):
            article = self._mined.subjects.names[0][:-1]
            first, second = ((*article, *self._value(key)) for key in table.sides[::step])
            ours, theirs = (
                Token("", Role.FIGURE, column=x, slot=self._mined.slots[x])
                for x in table.scores[::step]
            )
            score = (ours, Token("-", Role.SIGN, ""), theirs.but(space=""))
            if not table.language.is_english:
                yield self._line((*first, Token("–", Role.BREAK), *second, *score))
                return
            for sign, verb in ((">", "beat"), ("==", "drew with"))[: 2 if step == 1 else 1]:
                own = Token(verb, Role.VERB, rules=(Rule(table.scores[::step], sign=sign),))
                yield self._line((*first, own, *second, *score))
