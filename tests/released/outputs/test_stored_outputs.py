"""Outputs and ledgers that a release has written are still brought up to date, and lose nothing."""

import shutil
from pathlib import Path

import pytest

from tests.outputs.catalogue import column, edit, generate, load, marks, replaced, reword, text_of
from tests.released.outputs.record import ROWS, SUFFIXES

EDITS = ["An edit that an update has seen.", "A later edit.", "My pot."]


@pytest.fixture(params=SUFFIXES)
def files(tmp_path, request):
    folder = shutil.copytree(Path(__file__).with_name("ledger_1"), tmp_path / "copy")
    return folder / "in.csv", folder / f"out{request.param}"


@pytest.mark.parametrize("in_place", [False, True])
def test_every_text_and_note_stays(files, in_place):
    source, output = files
    texts = column(output)
    for _ in range(2):
        assert generate(output if in_place else source, output)[0] == (0, 0, 5, 0)
        assert (column(output), load(output)[0]["note"]) == (texts, "mug")
        # Version 1 forgot the model's text for an edit once it had seen it.
        assert marks(output) == [True, False, False, False, False]
    assert not replaced(output)


def test_changed_rows_and_patterns_are_noticed(files):
    source, output = files
    edit(source, {}, {"price": "12.0"}, {}, {}, {"price": "5"})
    reword(source.parent, "pounds")
    assert generate(source, output)[0] == (0, 3, 2, 0)
    rows = [ROWS[1] | {"price": "12.0"}, ROWS[2], ROWS[4] | {"price": "5"}]
    jug, cup, pot = (text_of(row, "pounds") for row in rows)
    assert column(output) == [EDITS[0], jug, cup, EDITS[1], pot]
    assert marks(output) == [True, False, False, True, False]
    assert (EDITS[2] in replaced(output), "The Jug" in replaced(output)) == (True, False)
