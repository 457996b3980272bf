"""The words of a sentence that arithmetic has settled, and that a model should not doubt."""

from collections.abc import Iterator, Sequence

from d2t_jax.checking.arithmetic.amounts import name_and_time, stems_of
from d2t_jax.checking.arithmetic.sentences import Proof, Sentence
from d2t_jax.language import parts_of_speech
from d2t_jax.language.comparison import OF_ARITHMETIC
from d2t_jax.language.negation import DENIALS
from d2t_jax.language.words import GRAMMAR
from d2t_jax.matching.alignment import Word


def settled_words(sentence: Sentence, proofs: Sequence[Proof]) -> Iterator[Word]:
    """Those of each clause with a difference, a comparison or a point of a series.

    A number that only states a cell settles nothing, since code cannot tell that "costs 4" is no
    way to give four berths.
    """
    timed = {x.fact for found in sentence.sources.values() for x in found[:1] if x.order}
    plain = {figure.span for figure in sentence.figures}
    plain |= {moment.span for moment in sentence.moments}
    stated = {figure.span for figure, found in sentence.sources.items() if found}
    for start, end in dict.fromkeys(sentence.clause_span(proof.span[0]) for proof in proofs):
        own = [proof for proof in proofs if start <= max(proof.span[0], sentence.start) < end]
        worked_out = [
            proof
            for proof in own
            if len(proof.facts) > 1
            or proof.span not in plain
            or (proof.span in stated and timed.intersection(proof.facts))
        ]
        if worked_out:
            yield from _explained(sentence, sentence.clause_at(start), own, worked_out)
            # The second date of "between 2019 and 2020" begins a clause.
            dates = [x.span for x in sentence.moments if x.span[0] == end + len(" and ")]
            yield from (x for x in sentence.words if any(a <= x.start < b for a, b in dates))


def _explained(
    sentence: Sentence, clause: Sequence[Word], proofs: Sequence[Proof], worked_out: Sequence[Proof]
) -> Iterator[Word]:
    """The words that tell whose amounts were compared, and how. Any other may add a claim."""
    facts = {fact for proof in worked_out for fact in proof.facts}
    names = {word for fact in facts for word in name_and_time(fact.predicate)[0]}
    spans = [proof.span for proof in proofs if facts.issuperset(proof.facts)]
    spans += [named.span for named in sentence.owners]
    spans += [moment.span for moment in sentence.moments]

    def is_explained(word: Word) -> bool:
        if any(start <= word.start < end for start, end in spans):
            return True
        if word.value:
            return sentence.alignment.names_subject(word.value)
        is_own = word.key in GRAMMAR or word.key in OF_ARITHMETIC
        return word.key not in DENIALS and (is_own or names.issuperset(stems_of([word.key])))

    others = [word for word in clause if not is_explained(word)]
    columns = {word for name in sentence.data.groups for word in name}
    cues = sentence.cues_at(clause[0].start)
    if cues & columns and not cues & names:  # The clause is about another column.
        return
    # A clause needs a verb, and the arithmetic has shown what this one means: "costs 23 more".
    last = max(proof.span[0] for proof in worked_out)
    verbs = [x for x in others if x.start < last and not x.value and _may_be_verb(x.key)][-1:]
    yield from (word for word in clause if word not in others or word in verbs)


def _may_be_verb(key: str) -> bool:
    return parts_of_speech.tag(key).startswith(("VB", "NNS"))
