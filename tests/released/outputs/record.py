"""Stores small outputs with their ledgers, as the d2t_jax on the path writes and updates them.

For a new version of the ledger: python -m tests.released.outputs.record FOLDER
"""

import sys
from pathlib import Path

from tests.outputs.catalogue import CUP, JUG, MUG, edit, generate, save

ROWS = [MUG, JUG, CUP, MUG | {"item": "007"}, MUG | {"item": "Pot"}]
SUFFIXES = [".csv", ".xlsx", ".parquet", ".jsonl"]

if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    for suffix in SUFFIXES:
        source, output = folder / "in.csv", folder / f"out{suffix}"
        generate(save(source, [MUG, JUG | {"price": "11"}, *ROWS[2:]]), output, update=False)
        edit(output, {"text": "An edit that an update has seen.", "note": "mug"})
        generate(save(source, ROWS), output)
        edit(output, {}, {}, {}, {"text": "A later edit."}, {"text": "My pot."})
    for backup in folder.glob("*.bak"):
        backup.unlink()
