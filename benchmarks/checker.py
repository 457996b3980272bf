"""How well `d2t check` tells true texts from false ones, and how fast it is.

python -m benchmarks.checker --data=DIR

DIR holds ratings_2017, rel2text, wdv and webnlg_2020. Each set is cut in two by its inputs. The
checker's thresholds and weights were chosen on --part=tuning, and the default is the other part.
"""

import argparse
import collections
import itertools
import json
import random
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import d2t_jax
from d2t_jax import runtime
from d2t_jax.checking.quantities import is_number
from d2t_jax.data.records import Fact, Record, Span
from d2t_jax.inputs.templates import answer
from d2t_jax.matching import Matcher

PARTS = ("tuning", "held_out")


class Case(NamedTuple):
    record: Record
    text: str
    label: str = "true"
    rating: float = 0.0


def _is_in(part: str, key: object) -> bool:
    return PARTS[zlib.crc32(str(key).encode()) % 2] == part


def _json_lines(path: Path) -> Iterator[tuple[Record, dict]]:
    for row in map(json.loads, path.read_text().splitlines()):
        yield Record(tuple(map(Fact._make, row["triples"]))), row


def ratings(data: Path, part: str) -> list[Case]:
    return [
        Case(record, row["text"], "rated", row["semantics"])
        for record, row in _json_lines(data / "ratings_2017/ratings.jsonl")
        if _is_in(part, row["input"])
    ]


def wdv(data: Path, part: str) -> list[Case]:
    """T5's sentences for Wikidata triples, as people rated them. The parts share no relation."""
    labels = {"yes": "true", "no": "inadequate"}
    return [
        Case(record, row["text"], labels[row["adequate"]])
        for record, row in _json_lines(data / "wdv/rated.jsonl")
        if row["adequate"] in labels and _is_in(part, record.facts[0].predicate)
    ]


def rel2text(data: Path, part: str) -> list[Case]:
    """Its dev or its test set. The checker was trained on other relations."""
    records = d2t_jax.read(data / f"rel2text/{'dev' if part == 'tuning' else 'test'}.json")
    return [Case(record, record.references[0]) for record in records]


def webnlg(data: Path, part: str) -> list[Case]:
    """The first reference of each input of the dev set. Not all of them are true."""
    files = sorted(data.glob("webnlg_2020/dev/**/*.xml"))
    records = (record for path in files for record in d2t_jax.read(path))
    return [Case(x, x.references[0]) for x in records if _is_in(part, x.facts)]


def made_up(part: str, name: str = "checker_texts.txt") -> list[Case]:
    cases, section = [], ""
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line.startswith("{"):
            [record] = d2t_jax.read(json.loads(line))
        elif section == part:
            label, _, text = line.partition(" ")
            cases.append(Case(record, text, label))
    return cases


def swapped(cases: Iterable[Case], most: int) -> list[Case]:
    """True texts in which two numbers or two names have changed places, up to `most` of each."""
    made, rng = [], random.Random(0)
    for case in (x for x in cases if x.label == "true"):
        facts, stated = case.record.facts, Matcher().match(case.record.facts, case.text).stated
        roles = collections.defaultdict(set)
        for fact in facts:
            if answer(fact) is None and len(stated.get(fact.object, ())) == 1:
                roles[fact.object].add(fact.predicate)
        if len(facts) == 1 and len(stated.get(facts[0].subject, ())) == 1:
            roles[facts[0].subject].add("")
        pairs = [
            sorted([*stated[one], *stated[other]])
            for one, other in itertools.combinations(roles, 2)
            if is_number(one) == is_number(other)
            and roles[one].isdisjoint(roles[other])
            and not _are_neighbours(case.text, *sorted([*stated[one], *stated[other]]))
        ]
        for (a, b), (c, d) in rng.sample(pairs, min(most, len(pairs))):
            text = case.text
            text = text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]
            made.append(Case(case.record, text, "swap" if len(facts) > 1 else "reversal"))
    return made


def _are_neighbours(text: str, first: Span, second: Span) -> bool:
    """A "red oak" table is also an "oak red" one, so that swap would not be false."""
    return not text[first[1] : second[0]].strip(" ,")


def sets(data: Path, part: str, size: int | None = None) -> dict[str, list[Case]]:
    def some(cases: list[Case]) -> list[Case]:
        return random.Random(0).sample(cases, size) if size and size < len(cases) else cases

    tables = made_up(part)
    sentences, references = some(rel2text(data, part)), some(webnlg(data, part))
    return {
        "made_up": tables + swapped(tables, 5),
        "fluent": made_up(part, "checker_fluent.txt"),
        "rel2text": sentences + swapped(sentences[::2], 1),
        "webnlg": references + swapped(references[::2], 1),
        "wdv": some(wdv(data, part)),
        "ratings_2017": some(ratings(data, part)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", choices=PARTS, default="held_out")
    parser.add_argument("--size", type=int, help="texts of each corpus (default: all)")
    parser.add_argument("--only", help="one set, such as ratings_2017")
    parser.add_argument("--nli_model", help="a run of the checker (default: the shipped one)")
    flags = parser.parse_args()
    runtime.start()

    for name, cases in sets(flags.data, flags.part, flags.size).items():
        if flags.only not in (None, name):
            continue
        started, cpu = time.perf_counter(), time.process_time()  # Loading the model counts.
        texts, records = [x.text for x in cases], [x.record for x in cases]
        verdicts = d2t_jax.check(
            texts, records, nli_model=flags.nli_model, allow_missing=name == "fluent"
        )
        figures: dict[str, object] = {
            "set": name,
            "texts": len(cases),
            "texts_per_second": round(len(cases) / (time.perf_counter() - started), 1),
            "texts_per_cpu_second": round(len(cases) / (time.process_time() - cpu), 1),
        }
        matches = [Matcher().match(x.record.facts, x.text) for x in cases]
        if name == "ratings_2017":
            shares = [len(x.stated) / (len(x.stated) + len(x.missing)) for x in matches]
            for key, scores in (("r", [x.score for x in verdicts]), ("matcher_r", shares)):
                figures[key] = round(np.corrcoef(scores, [x.rating for x in cases])[0, 1], 3)
        for label in dict.fromkeys(case.label for case in cases):
            own = [index for index, case in enumerate(cases) if case.label == label]
            figures[label] = {
                "texts": len(own),
                "passed": sum(verdicts[index].ok for index in own),
                "matcher_passed": sum(matches[index].is_whole for index in own),
                "passed_by_both": sum(verdicts[x].ok and matches[x].is_whole for x in own),
            }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
