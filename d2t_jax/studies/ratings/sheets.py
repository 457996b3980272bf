"""A sample of several systems' texts, in an order and a form that do not show whose each is."""

import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from d2t_jax.data.records import Record
from d2t_jax.data.spreadsheets import as_csv
from d2t_jax.errors import require

QUESTIONS = ("disfluent", "hallucinated")


def key_file(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def check_free(sheet: Path) -> None:
    require(sheet.suffix.lower() == ".csv", "A sheet is CSV. Give an --output that ends in .csv.")
    for path in (sheet, key_file(sheet)):
        require(not path.exists(), f"{path} exists, and may hold ratings. Choose another --output.")


def write_sheet(
    sheet: Path, records: Sequence[Record], texts: Mapping[str, Sequence[str]], size: int, seed: int
) -> int:
    """All systems get the same inputs, and equal texts share a row. Returns the number of rows."""
    draw = random.Random(seed)
    authors: dict[tuple[int, str], list[str]] = {}
    for place in draw.sample(range(len(records)), min(size, len(records))):
        for system, its in texts.items():
            authors.setdefault((place, its[place]), []).append(system)
    items = list(enumerate(draw.sample(list(authors), len(authors)), 1))
    key = {
        "systems": list(texts),
        "items": {
            number: {"input": place + 1, "text": text, "systems": authors[place, text]}
            for number, (place, text) in items
        },
    }
    rows = [[number, _shown(records[at]), text, "", "", ""] for number, (at, text) in items]
    sheet.parent.mkdir(parents=True, exist_ok=True)
    key_file(sheet).write_text(json.dumps(key, indent=1, ensure_ascii=False), encoding="utf-8")
    # Without a byte-order mark, Excel reads UTF-8 as another encoding.
    sheet.write_bytes(
        as_csv([["item", "input", "text", *QUESTIONS, "notes"], *rows]).encode("utf-8-sig")
    )
    return len(rows)


def _shown(record: Record) -> str:
    return record.source or "\n".join(" | ".join(fact) for fact in record.facts)
