"""Finds values in the wrong relation, and repetitions, from the words that stand around them.

A cue is a word of the text that means the same as a word of a predicate, as "long" does for
`length`. It tells which fact a value beside it is given as. No model is needed for that.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from d2t_jax.checking import quantities
from d2t_jax.checking.content import attribute, new_words
from d2t_jax.checking.verdicts import Fault
from d2t_jax.data.records import Fact, Span
from d2t_jax.language.senses import LINKING, sense, senses
from d2t_jax.language.words import ARTICLES, CONJUNCTIONS, GRAMMAR
from d2t_jax.matching.alignment import Alignment, Mention, Word

_SYMBOLS = {"are": "is", "was": "is", "were": "is", "an": "a"}
_PRONOUNS = dict.fromkeys(("it", "he", "she"), "S")
_PREPOSITION = re.compile("of|by|in|to|from|for|at|with|on|as|after")
_CLASSES = re.compile(r"type|kind|species|genus|genre|class|category|form|sort|model|breed|variety")
"""Both "its type is lamp" and "it is a type of lamp" are true."""
_MATERIAL = "material|made of|fabric"
_TRAITS = re.compile(
    rf"{_MATERIAL}|maker|manufacturer|owner|author|director|ingredients?"
    r"|location|city|country|region|island"
)
"""A lamp has a material, and is not one."""
_RELATIONS = senses("born died married weighs costs wrote founded earned owned directed won")
_FIGURE = re.compile(r"\W*\d[\d\W]*(?:[^\d]{0,24}|.*\d{4}\W*)")
"""A number, a time or a date."""
_DOUBLES = ("had", "that", "of", "die", "sie")
"""These may follow themselves, as in "the part of of Arlo", which a template writes."""
_MOST_FILLERS = 4
_LONGEST_ECHO = 12


def is_phrase(predicate: str) -> bool:
    """Whether a predicate ends in a preposition, and so reads "X is part of Y"."""
    return bool(_PREPOSITION.fullmatch(attribute(predicate).rpartition(" ")[2]))


def are_alike(one: Fact, other: Fact) -> bool:
    """Whether two facts' objects could be confused: both are figures, or neither is."""
    return bool(_FIGURE.fullmatch(one.object)) == bool(_FIGURE.fullmatch(other.object))


class Relations:
    def __init__(self, alignment: Alignment) -> None:
        self._alignment = alignment
        self._cued: dict[str, list[Fact]] = collections.defaultdict(list)
        for fact in alignment.facts:
            for cue in _cues_of(fact):
                self._cued[cue].append(fact)
        copied = itertools.filterfalse(alignment.is_worded, alignment.facts)
        self.mentions = [mention for fact in copied for mention in alignment.mentions[fact]]
        self._labelled: set[tuple[Span, Fact]] = set()
        self._introduced: set[Span] = set()
        self._rivals: dict[Span, list[Fact]] = collections.defaultdict(list)
        for clause in alignment.clauses:
            self._read_labels(clause)

    def is_labelled(self, mention: Mention) -> bool:
        """Whether a cue of the mention's own fact stands beside it, as in "a length of 5"."""
        return (mention.span, mention.fact) in self._labelled

    def is_cued(self, mention: Mention) -> bool:
        return bool(self._cues(self._alignment.clause_of(mention)) & _cues_of(mention.fact))

    def is_certain(self, mention: Mention) -> bool:
        """Whether a cue or a unit shows beyond doubt which fact the mention states."""
        if self.is_labelled(mention):
            return True
        written, _ = quantities.written_unit(self._alignment.text, mention.span)
        owners = [x for x in self._alignment.facts if written & quantities.own_units(x)]
        is_only = owners == [mention.fact] and not self.has_other_label(mention)
        return is_only or (mention.fact in owners and self.is_cued(mention))

    def has_other_label(self, mention: Mention) -> bool:
        """Whether the mention follows a word such as "born" whose relation no fact has."""
        before = (
            x for x in self._alignment.clause_of(mention)[::-1] if x.place < mention.first.place
        )
        lead = list(itertools.islice(itertools.filterfalse(_is_filler, before), 1))
        return any(sense(word.key) in _RELATIONS for word in new_words(self._alignment, lead))

    def clearest(self) -> Iterator[Mention]:
        """For each fact, the mention that is the most likely to state it."""

        def clarity(mention: Mention) -> tuple[bool, bool, bool]:
            sentence = self._alignment.quote(self._alignment.sentence_of(mention))
            has_subject = self._alignment.spelling(mention.fact.subject) in sentence
            return self.is_labelled(mention), self.is_cued(mention), has_subject

        for _, mentions in itertools.groupby(self.mentions, lambda mention: mention.fact):
            yield max(mentions, key=clarity)

    def misplaced(self) -> Iterator[Fault]:
        for mention in self.mentions:
            clause = self._alignment.clause_of(mention)
            if self._is_reversed(mention) or self._is_mislabelled(mention):
                yield Fault("relation", self._alignment.quote(clause), mention.fact)
            elif head := self._wrong_list(mention):
                yield Fault("relation", self._alignment.quote([*head, *clause]), mention.fact)

    def _is_mislabelled(self, mention: Mention) -> bool:
        rivals = itertools.chain(self._rivals[mention.span], self._usurpers(mention))
        is_object = not self._alignment.names_subject(mention.span)
        return is_object and any(self._is_taken_for(mention, rival) for rival in rivals)

    def _is_taken_for(self, mention: Mention, rival: Fact) -> bool:
        """Whether a cue of `rival` beside the mention makes it read as that fact's value.

        It does beside a number. Beside a name, the cue may be there for another reason.
        """
        if self._alignment.is_worded(rival):
            return False
        if quantities.is_number(mention.fact.object):
            return True
        is_settled = any(map(self.is_labelled, self._alignment.mentions[rival]))
        is_subject = rival.object == mention.fact.subject
        return not (is_settled or is_subject or mention.span in self._introduced)

    def _cues(self, words: Iterable[Word]) -> set[str]:
        return {sense(word.key) for word in words if word.is_content} & self._cued.keys()

    def _best_named(self, cues: set[str]) -> list[Fact]:
        """The facts that have the most of these cues."""
        counts = collections.Counter(x for cue in sorted(cues) for x in self._cued[cue])
        most = max(counts.values(), default=0)
        return [fact for fact, count in counts.items() if count == most]

    def _read_labels(self, clause: Sequence[Word]) -> None:
        """Notes which values each run of cues labels, and which stand beside the wrong cues."""
        end = 0
        for is_cue, group in itertools.groupby(clause, lambda word: bool(self._cues([word]))):
            run = list(group)
            start, end = end, end + len(run)
            if not is_cue:
                continue
            named = self._best_named(self._cues(run))
            is_counted = self._is_counted(clause[:start], run, clause[end:])
            after = [] if is_counted else list(self._values_along(clause[end:]))
            beside = [*self._values_along(clause[:start][::-1]), *after]
            own = {
                (x, fact) for x in beside for fact in self._alignment.facts_at(x) if fact in named
            }
            self._labelled |= own
            self._introduced |= {span for span, _ in own if span in after}
            for span in [] if own else beside:
                facts = self._alignment.facts_at(span)
                self._rivals[span] += [x for x in named if any(are_alike(x, y) for y in facts)]

    def _is_counted(
        self, before: Sequence[Word], run: Sequence[Word], after: Sequence[Word]
    ) -> bool:
        """Whether the cues are counted, as "goals" is in "3 goals in 8 matches".

        They then say nothing about the next value.
        """
        facts = self._alignment.facts_at(before[-1].value) if before else []
        follows_number = any(quantities.is_number(fact.object) for fact in facts)
        return follows_number and run[-1].key.endswith("s") and not (after and after[0].value)

    def _values_along(self, words: Sequence[Word]) -> Iterator[Span]:
        """Yields the first value if only small words precede it, and after a subject the next."""
        fillers = 0
        for word in words:
            if word.value:
                yield word.value
                if not self._alignment.names_subject(word.value):
                    return
            elif (fillers := fillers + 1) > _MOST_FILLERS or not _is_filler(word):
                return

    def _usurpers(self, mention: Mention) -> Iterator[Fact]:
        """Yields the facts that the mention's clause seems to state in place of its own.

        The clause has more of their cues, and lacks their values.
        """
        clause = self._alignment.clause_of(mention)
        cues, present = self._cues(clause), self._alignment.facts_in(clause)
        own = max(len(cues & _cues_of(x)) for x in self._alignment.facts_at(mention.span))
        for rival in self._best_named(cues):
            named = cues & _cues_of(rival)
            alike = are_alike(rival, mention.fact)
            if len(named) <= own or rival in present or (own and not alike):
                continue
            others = (x for x in present if not alike or are_alike(x, rival))
            is_free = not self.is_labelled(mention) or named & _cues_of(mention.fact)
            if is_free and named - set().union(*map(_cues_of, others)):
                yield rival

    def _wrong_list(self, mention: Mention) -> list[Word]:
        """The start of the list that a value was wrongly added to, or no words.

        In "Its makers are Ada and Oslo", where Oslo is the location, that is "Its makers are Ada".
        """
        clause = self._alignment.clause_of(mention)
        if clause[0].key != "and" or self._alignment.sentence_of(mention)[0] is clause[0]:
            return []
        head = self._alignment.clauses[clause[0].clause - 1]
        listed = self._alignment.facts_at(head[-1].value)
        is_other = (
            re.fullmatch(r"and (?:the )?(?:P of )?O", self._shape(clause, mention.fact))
            and self._shape(head, mention.fact).endswith("is V")
            and head[-1].value in self._introduced
            and all(_cues_of(fact).isdisjoint(_cues_of(mention.fact)) for fact in listed)
        )
        return head if is_other else []

    def _is_reversed(self, mention: Mention) -> bool:
        """Whether the subject and the object have changed places in a plain statement."""
        fact, clause = mention.fact, self._alignment.clause_of(mention)
        links = ((x.object, x.subject) for x in self._alignment.facts_in(clause))
        if (fact.subject, fact.object) in links:
            return False
        shape = self._shape(clause, fact)
        return any(re.search(rf"\b{mirror}\b", shape) for mirror in _mirrors(fact))

    def _shape(self, words: Sequence[Word], fact: Fact) -> str:
        """The words, with S, P and O for the parts of `fact`, and V for any other value."""
        stated, cues = self._alignment.stated, _cues_of(fact)
        symbols = _SYMBOLS | _PRONOUNS if len(self._alignment.subjects) == 1 else _SYMBOLS

        def symbol(word: Word) -> str:
            if not word.value:
                is_cue = word.is_content and sense(word.key) in cues
                return "P" if is_cue else symbols.get(word.key, word.key)
            if word.value in stated.get(fact.subject, ()):
                return "S"
            return "O" if word.value in stated.get(fact.object, ()) else "V"

        return " ".join(key for key, _ in itertools.groupby(words, symbol))

    def repetitions(self) -> Iterator[Fault]:
        """Words that follow themselves, and sentences or values that are stated again."""
        found = itertools.chain(self._echoes(), self._same_sentences(), self._restatements())
        return (Fault("repetition", self._alignment.quote(words)) for words in found)

    def _same_sentences(self) -> Iterator[Sequence[Word]]:
        seen: set[tuple[str, ...]] = set()
        for sentence in self._alignment.sentences:
            if (keys := tuple(word.key for word in sentence)) in seen and len(keys) > 2:
                yield sentence
            seen.add(keys)

    def _restatements(self) -> Iterator[Sequence[Word]]:
        """Yields each clause that states a fact again. Calling the subject "the mug" is fine."""
        seen: set[tuple[Fact, tuple[str, ...]]] = set()
        for mention in self.mentions:
            fact, clause = mention.fact, self._alignment.clause_of(mention)
            needed = len(self._alignment.facts_at(mention.span))
            if (
                fact.object in self._alignment.subjects
                or len(self._alignment.mentions[fact]) <= needed
            ):
                continue
            before = (x.key for x in clause if x.start < mention.span[0])
            lead = tuple(x for x in before if x not in ARTICLES and x not in CONJUNCTIONS)[-2:]
            marks: set[tuple[Fact, tuple[str, ...]]] = set()
            marks |= {(fact, lead)} if len(lead) == 2 and needed == 1 else set()
            marks |= {(fact, ())} if self.is_labelled(mention) else set()
            if marks & seen:
                yield clause
            seen |= marks

    def _echoes(self) -> Iterator[Sequence[Word]]:
        for sentence in self._alignment.sentences:
            words = [word for word in sentence if word.value or word.key != "and"]
            keys = [word.key for word in words]
            for start, size in itertools.product(range(len(keys)), range(1, _LONGEST_ECHO)):
                middle, end = start + size, start + 2 * size
                is_echo = keys[start:middle] == keys[middle:end]
                if is_echo and not self._is_called_for(words[start:middle], words[middle:end]):
                    yield words[start:end]

    def _is_called_for(self, first: Sequence[Word], second: Sequence[Word]) -> bool:
        """Whether the data or the grammar has the words twice, as with "Bora Bora" or "5 by 5"."""
        spans = ((x.value, y.value) for x, y in zip(first, second, strict=True))
        pairs = [pair for pair in spans if any(pair)]
        if not pairs:
            is_apart = first[0].clause != second[0].clause or not first[0].key.isalpha()
            return len(first) == 1 and (is_apart or first[0].key in _DOUBLES)
        at = self._alignment.facts_at
        return any(x == y or not (x and y) or at(x) != at(y) or len(at(x)) > 1 for x, y in pairs)


def _mirrors(fact: Fact) -> Iterator[str]:
    """The shapes of the sentences that state a fact backwards, or take a trait for a class."""
    name = attribute(fact.predicate)
    last = name.rpartition(" ")[2]
    if _TRAITS.fullmatch(name):
        yield "S is a (?:V )?O(?=$| with| from| in)"
    if re.fullmatch(_MATERIAL, name):
        making = "P|makes|built|produced|manufactured|designed|sold"
        yield f"S is a (?:V )?O (?:by|weighing|(?:{making}) (?:by|in|at))"
    if is_phrase(fact.predicate):
        yield f"O (?:is )?(?:the |a )?P {last} (?:the )?S"
        return
    yield from ("P of (?:the )?O is (?:the )?S", "O s P is S")
    yield "O (?:has|had) (?:the |a )?P (?:of |called )?(?:the )?S"
    if not (_CLASSES.fullmatch(last) or quantities.is_number(fact.object)):
        yield "S is the P of (?:the )?O"
    if re.search(r"[eo]r$", last):  # Such as director.
        yield "O is P by (?:the )?S"
    if re.search(r"[^s]s$", last) and not quantities.is_number(fact.object):  # Such as owns.
        yield "^(?:the )?O P (?:the )?S"
    if re.search(r"place|location|date|year", name):
        yield "O (?:is )?P (?:in|on|at) (?:the )?S"


def _cues_of(fact: Fact) -> frozenset[str]:
    return senses(attribute(fact.predicate))


def _is_filler(word: Word) -> bool:
    return word.key in GRAMMAR or word.key in LINKING or quantities.is_unit(word.key)
