"""Brings a ledger of version 1 into today's form.

Its lines have three digests: of a row's subject, of its data, and of the model's text. They name
no model, and take 2.1 and 2.10 for the same, so they cannot show that a text is fresh. They do show
which texts are the model's. An edit of one passes if the model still writes the same for its row.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Iterator

from d2t_jax.data.records import Record
from d2t_jax.outputs.ledger import NONE, Ledger, LedgerLine, Seal, digest
from d2t_jax.outputs.spool import Spool

_NUMBER = re.compile(r"^(\W?)0*(\d+)(?:\.(?=\d)(\d*?)0*)?(?=$|[ %])")


def migrated(ledger: Ledger, unchanged: Iterable[tuple[Record, LedgerLine]] = ()) -> Ledger:
    """`unchanged` are the records whose row in the output still has their values."""
    if ledger.version != 1:
        return ledger
    texts = collections.defaultdict[str, list[str]](list)
    for line in ledger.lines:
        subject, _, text = line[:3]
        texts[subject[:12]].append(text[:12])

    def rows() -> Iterator[LedgerLine]:
        for record, line in unchanged:
            if len(own := texts.get(_subject_digest(record), [])) == 1:
                yield line._replace(text=own[0], generated=own[0], model=NONE)

    current = Spool(rows())
    generated = (LedgerLine(text, text) for own in texts.values() for text in own if text != NONE)
    lines = Spool(itertools.chain(current, generated))
    return Ledger(lines, len(current), ledger.layout, Seal())


def _subject_digest(record: Record) -> str:
    label = "" if record.header else record.id  # A table's row had no id.
    name = " ".join((label or (record.facts[0].subject if record.facts else "")).split())
    if found := _NUMBER.match(name):
        name = f"{found[1].strip('+')}{found[2]}.{found[3] or ''}{name[found.end() :]}"
    return digest(name) if name else ""
