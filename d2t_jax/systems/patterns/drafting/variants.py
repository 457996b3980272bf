"""Derives the lines that no example has: one without an empty column, or with the rare "no".

Each rule only leaves words out, or turns an answer round. The rules know English, and a little
German and French. Elsewhere they find nothing, and plain lines fill the gaps.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterator

from d2t_jax.data.readers.columns import as_predicate
from d2t_jax.data.readers.table import NO_VALUE
from d2t_jax.data.records import Fact
from d2t_jax.language.grammar import capitalised, singular
from d2t_jax.language.negation import is_negation
from d2t_jax.language.numbers import is_one
from d2t_jax.language.words import fold
from d2t_jax.systems.patterns.drafting.sentences import (
    AMOUNT,
    CONDITION,
    MARK,
    NAME,
    SUBJECT,
    Reading,
    Sentence,
    takes_endings,
)
from d2t_jax.systems.patterns.lines import Condition, Line, Part, Slot, column_key

_MOST_SOURCES = 150
_MOST_EACH = 40
_MOST_EXCLUDED = 12
_VERB = (
    r"(?:is|are|was|were|has|have|had|(?:weigh|cost|sell|come|measure|offer|feature|hold|seat|live"
    r"|stand|serve|run|use|take|need|last|retail|play|work|include|contain|provide|belong|lie|sit"
    r"|make|reach|produce|earn|cover|ship|fit|sleep|boast|deliver|draw)e?s|carries|died|opened"
    r"|ist|hat|wird|wurde|wiegt|kostet|misst|besteht|bietet|verfügt|liegt|fasst|besitzt|leistet"
    r"|est|pèse|coûte|mesure)\b"
)
_NOUN = (
    rf"(?i:it|he|she|er|sie|es|il|elle|(?:the |der |die |das |le |la )?{SUBJECT}"
    r"|(?:this|its|his|her|the) [^,]+?)"
)
_CLAUSE = re.compile(rf"(?:[^,]+, )??({_NOUN}) (?:{_VERB}|measure\b)")
_JOINT = re.compile(r"(,? (?:and|und|et) |, )")
_ITEM = re.compile(rf"an? |{AMOUNT}(?: \w+){{1,2}}$")
_OMISSIONS = [
    # "a {colour} {type}"
    re.compile(rf"(?:(?<=\ba )|(?<=\bA )|(?<=\b[Tt]he )|(?<={NAME} )){NAME} (?={NAME})"),
    re.compile(rf"(?<=\w ){NAME}e[mnrs]? (?={NAME})"),
    # "a {type} made of {material}."
    re.compile(
        rf"(?<={NAME}) (?:(?:that|which) (?:is |{_VERB} ))?(?:made |built |[a-z]+ed )?"
        rf"(?:in|of|from|on|by|aus|von) (?:the )?{NAME}(?: [A-Z]\w+)?"
        rf"(?=\.$|,? (?:and|und) {_VERB}| (?:made|from|aus) )"
    ),
]
_FRONTED = re.compile(
    rf"(?:Made|[A-Z][a-z]+ed|Found|Built|At|On|In|With|Weighing) [^,{SUBJECT}]+, "
)
_ANSWER = re.compile(
    rf"\b(is|are|was|were|ist|sind)( not| nicht)?((?: [\w-]+){{1,3}})({CONDITION})"
)
_HAVING = re.compile(rf"\b(has) an?((?: [\w-]+){{1,3}})({CONDITION})")
_PRONOUN = re.compile(r"(?:(He|She|Er|Sie|Es|Il|Elle)|His|Her) ")
_COUNTED = re.compile(r" (?:[a-z]+ )??([^\W\d_]{3,}s)\b| ([^\W\d_]{3,})")
_NO_PLURALS = re.compile(rf"{_VERB}|plus|its|his|this|across|less|series|species|\w+ss|[kmg]bps")


def derived(reading: Reading) -> list[Sentence]:
    found = dict(reading.sentences)
    # A refusal at this stage means that the slots may be in the wrong places.
    sources = [sentence for sentence in found.values() if not sentence.is_off]
    for source in sorted(sources, key=lambda x: -len(x.examples))[:_MOST_SOURCES]:
        waiting, seen = collections.deque([source.text]), {source.text}
        while waiting and len(seen) <= _MOST_EACH:
            text = waiting.popleft()
            for new in (*_turned(text, reading), *_named(text), *_shorter(text)):
                if new in seen or not re.search(MARK, new.replace(SUBJECT, "")):
                    continue
                seen.add(new)
                waiting.append(new)
                line, examples = reading.marks.line(new), list(source.examples)
                found.setdefault(new, Sentence(new, line, examples, source.position, "derived"))
    return [sentence for sentence in found.values() if sentence.origin == "derived"]


def _shorter(text: str) -> Iterator[str]:
    if not text.endswith("."):
        return
    for omission in _OMISSIONS:
        yield from (text[: x.start()] + text[x.end() :] for x in omission.finditer(text))
    if (fronted := _FRONTED.match(text)) and _CLAUSE.match(text[fronted.end() :]):
        yield capitalised(text[fronted.end() :])
    clauses = _clauses(text[:-1])
    if len(clauses) > 1:
        yield from (capitalised(f"{noun}{said}.") for noun, said in clauses)
        for left_out in range(len(clauses)) if len(clauses) > 2 else ():
            rest = clauses[:left_out] + clauses[left_out + 1 :]
            if not any(said[:1].isupper() or not noun for noun, said in rest[1:]):
                told = [rest[0][0] + rest[0][1], *(said for _, said in rest[1:])]
                if len({noun for noun, _ in clauses[1:]}) == 1:
                    yield capitalised(f"{_listed(told, text)}.")
    elif (having := re.match(rf"({_NOUN} has )(.+)\.$", text)) and _is_plain_list(text):
        items = _pieces(having[2], lambda _, piece: bool(_ITEM.match(piece)))
        for left_out in range(len(items)) if len(items) > 1 else ():
            yield f"{having[1]}{items[left_out]}."
            yield f"{having[1]}{_listed(items[:left_out] + items[left_out + 1 :], text)}."


def _is_plain_list(text: str) -> bool:
    """Whether each item holds by itself, which it does not after "no" or beside "or"."""
    return not any(is_negation(x) or x in ("or", "oder") for x in re.findall(r"[\w'’]+", text))


def _clauses(text: str) -> list[tuple[str, str]]:
    """Each clause, after the subject that it borrows from the one before."""

    def begins_clause(before: str, piece: str) -> bool:
        is_whole = _CLAUSE.match(before) or re.match(_VERB, before)
        is_new = re.match(_VERB, piece) or re.match(rf"(?:its?|his|her|he|she) .*?\b{_VERB}", piece)
        return bool(is_whole and is_new)

    clauses, noun = [], ""
    for piece in _pieces(text, begins_clause):
        borrows = re.match(_VERB, piece)
        if not borrows and (own := _CLAUSE.match(piece)):
            noun = f"{own[1]} "
        if borrows and re.search(MARK, noun.replace(SUBJECT, "")):
            return []
        clauses.append((noun if borrows else "", piece))
    return clauses


def _pieces(text: str, is_cut: Callable[[str, str], bool]) -> list[str]:
    first, *rest = _JOINT.split(text)
    pieces = [first]
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        if is_cut(pieces[-1], piece):
            pieces.append(piece)
        else:
            pieces[-1] += joint + piece
    return pieces


def _listed(items: list[str], text: str) -> str:
    word = next((x for x in ("und", "et") if f" {x} " in text), "and")
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _turned(text: str, reading: Reading) -> Iterator[str]:
    """The line for the other answer, if the matcher agrees that it gives that answer."""
    denial = " not" if reading.is_english else " nicht"
    changes = [(x, f"{x[1]}{'' if x[2] else denial}{x[3]}", x[4]) for x in _ANSWER.finditer(text)]
    changes += [(x, f"{x[1]} no{x[2]}", x[3]) for x in _HAVING.finditer(text)]
    for found, words, mark in changes:
        condition = reading.marks.parts[mark]
        assert isinstance(condition, Condition)
        answers = reading.table.answers(column_key(condition.column))
        if len(answers) == 2 and not re.search(r"\b(?:and|und|but)\b", words):
            other = condition._replace(values=(answers[answers[0] == condition.values[0]],))
            before = re.split(rf"[,;]| and |{MARK}", text[: found.start()])[-1]
            fact = Fact("", as_predicate(other.column), other.values[0])
            if not reading.knowledge.matcher().match([fact], before + words).missing:
                reading.own_words[other] |= reading.own_words[condition] | {"not", "no", "nicht"}
                yield text[: found.start()] + words + reading.marks.of(other) + text[found.end() :]


def _named(text: str) -> Iterator[str]:
    """With the subject's name in the place of a word that gives its gender."""
    if pronoun := _PRONOUN.match(text):
        yield f"{SUBJECT}{'' if pronoun[1] else chr(39) + 's'} {text[pronoun.end() :]}"
    if article := re.match(rf"(?:Der|Die|Das|Le|La|El) (?={SUBJECT})", text):
        yield text[article.end() :]


def fit_to_values(sentences: list[Sentence], reading: Reading) -> None:
    """Makes a noun agree with its number, and keeps a line from values that would garble it."""
    table = reading.table
    nouns = _nouns(reading)
    excluded = {key: _odd_values(reading, key) for key in table.columns}
    for sentence in sentences:
        parts: list[Part] = list(sentence.line.parts)
        guards = []
        for place in reversed(range(len(parts))):
            if not isinstance(slot := parts[place], Slot):
                continue
            key, after = column_key(slot.column), "".join(map(str, parts[place + 1 : place + 2]))
            odd = list(excluded.get(key, ()))
            if after[:1].isalpha() and after[:1].isascii() and key not in table.numeric:
                odd += [value for value in table.values[key] if not takes_endings(value)]
            if odd:
                guards.append(Condition(slot.column, tuple(odd), states=False, is_negated=True))
            if key in nouns and (found := _COUNTED.match(after)):
                word = found[1] or found[2]
                if forms := nouns[key].get(word):
                    start, end = found.end() - len(word), found.end()
                    noun = Slot(slot.column, forms=forms)
                    parts[place + 1 : place + 2] = [after[:start], noun, after[end:]]
                    if place and (
                        verb := re.search(r"(?<=[Tt]here )(is|are) $", str(parts[place - 1]))
                    ):
                        agreeing = Slot(slot.column, forms=("is", "are"))
                        parts[place - 1 : place] = [verb.string[: verb.start()], agreeing, " "]
                elif all(is_one(reading.rows[x].get(key, "")) for x in sentence.examples):
                    guards.append(Condition(slot.column, ("1",), states=False))
        sentence.line = Line((*(part for part in parts if part != ""), *guards))


def _odd_values(reading: Reading, key: str) -> list[str]:
    """Such as "on request" among prices, unless an example has it in a slot's place."""
    table = reading.table
    shown = {row.get(key) for row in reading.rows} if key not in table.numeric else ()
    odd = [
        value
        for value, _ in table.values[key].most_common()
        if value not in shown
        and (NO_VALUE.fullmatch(value) or (key in table.numeric and not re.search(r"\d", value)))
    ]
    return odd[:_MOST_EXCLUDED]


def _nouns(reading: Reading) -> dict[str, dict[str, tuple[str, str]]]:
    """For each column of small counts, the singular and plural of the words that follow it."""
    table = reading.table
    counts = [x for x in table.numeric if {"0", "1", "2", "3"} & table.values[x].keys()]
    seen = {key: (collections.Counter[str](), collections.Counter[str]()) for key in counts}
    for sentence in reading.sentences.values():
        parts = sentence.line.parts
        for slot, after in itertools.pairwise(parts):
            key = column_key(slot.column) if isinstance(slot, Slot) else ""
            if key in seen and isinstance(after, str) and (found := _COUNTED.match(after)):
                for number in sentence.examples:
                    seen[key][not is_one(reading.rows[number][key])][found[1] or found[2]] += 1
    nouns: dict[str, dict[str, tuple[str, str]]] = {}
    for key, (singulars, plurals) in seen.items():
        pairs = []
        for plural in plurals.keys() - singulars.keys():
            alike = [x for x in singulars if x not in plurals and fold(x)[:3] == fold(plural)[:3]]
            if alike:
                pairs.append((alike[0], plural))
            elif reading.is_english and plural.endswith("s") and not _NO_PLURALS.fullmatch(plural):
                pairs.append((singular(plural), plural))
        nouns[key] = {word: pair for pair in pairs for word in pair}
    return nouns
