"""The matcher against the dev sets. Run with -s to print the figures of docs/values.md."""

import functools
import statistics

import pytest

from d2t_jax.data.readers import read_records
from d2t_jax.matching import Matcher

pytestmark = pytest.mark.real_data

FILES = {"webnlg": "webnlg_2020/{}/*/*.xml", "e2e": "e2e/{}set.csv"}


@functools.cache
def records(data_dir, corpus, split):
    paths = sorted(data_dir.glob(FILES[corpus].format(split)))
    return [record for path in paths for record in read_records(path)]


def damaged(text, spans, change):
    for start, end in reversed(spans):
        text = text[:start] + change(text[start:end]) + text[end:]
    return text


def altered(mention):
    """With another last digit, or else another last letter."""
    at = max(range(len(mention)), key=lambda i: (mention[i].isdigit(), mention[i].isalpha(), i))
    new = str((int(mention[at]) + 1) % 10) if mention[at].isdigit() else "qx"[mention[at] == "q"]
    return mention[:at] + new + mention[at + 1 :]


@pytest.mark.parametrize(
    ("corpus", "learned", "most_missed"),
    [("webnlg", False, 11.5), ("webnlg", True, 5), ("e2e", False, 20.5), ("e2e", True, 13)],
)
def test_few_misses_and_hardly_a_false_accept(data_dir, corpus, learned, most_missed):
    matcher = Matcher.learn(records(data_dir, corpus, "train")) if learned else Matcher()
    pairs = [(r.facts, text) for r in records(data_dir, corpus, "dev") for text in r.references]
    matches = [matcher.match(facts, text) for facts, text in pairs]
    missing = sum(len(match.missing) for match in matches)
    missed = 100 * missing / (missing + sum(len(match.stated) for match in matches))
    mentions = [
        (facts, text, spans)
        for (facts, text), match in list(zip(pairs, matches, strict=True))[::4]
        for spans in match.stated.values()
    ]

    def kept(change):
        return 100 * statistics.mean(
            matcher.keeps(facts, text, damaged(text, spans, change))
            for facts, text, spans in mentions
        )

    deleted, changed = kept(lambda mention: "…"), kept(altered)
    print(
        f"\n{corpus}, aliases {learned}: {missed:.1f}% of values missed,",
        f"{sum(not match.missing for match in matches) / len(pairs):.1%} of texts whole,",
        f"{sum(bool(match.invented_numbers) for match in matches) / len(pairs):.1%} invent.",
        f"Of {len(mentions)} values, accepted {deleted:.2f}% deleted and {changed:.2f}% altered",
    )
    assert missed < most_missed
    assert deleted < 0.2
    # What gets through is mostly a changed qualifier, which a text may leave out altogether.
    assert changed < 1.5
