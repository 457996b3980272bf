import pandas as pd
import pytest

from d2t_jax.data.objects import as_records
from d2t_jax.data.readers import read_records
from d2t_jax.data.readers.columns import SAMPLE
from d2t_jax.data.readers.reading import FileOptions
from d2t_jax.data.records import Fact, Record
from d2t_jax.data.splits import fingerprint
from d2t_jax.errors import UserError


def column(tmp_path, name, cells):
    path = tmp_path / "table.csv"
    path.write_text(f"item,{name}\n" + "".join(f"Mug {n},{x}\n" for n, x in enumerate(cells)))
    return list(read_records(path))


def meant(records):
    return [record.facts_to_state[-1].object for record in records]


@pytest.mark.parametrize(
    ("name", "cells", "meanings", "warning"),
    [
        ("lid", "Y N", "yes no", ""),
        ("lid", "y no", "yes no", ""),
        ("dishwasherSafe", "N", "no", ""),
        ("lid", "N", "no", "read as yes"),
        ("lid", "1 0", "yes no", "read as yes"),
        ("lid", "1.0 0.0", "yes no", "read as yes"),
        ("waterproof", "1", "yes", "read as yes"),
        ("has_handles", "0 1", "no yes", "read as yes"),
        ("bedrooms", "0 1", "0 1", "read as numbers"),
        ("goals scored", "0 1", "0 1", "read as numbers"),
        ("number of lid", "0 1", "0 1", "read as numbers"),
        ("lid", "1 1", "1 1", ""),
        ("lid", "0 1 2", "0 1 2", ""),
        ("wind", "N S", "N S", ""),
        ("hemisphere", "N", "N", ""),
    ],
)
def test_a_column_says_yes_and_no_only_if_it_has_nothing_else(
    tmp_path, caplog, name, cells, meanings, warning
):
    records = column(tmp_path, name, cells.split())
    assert meant(records) == meanings.split()
    warnings = [x.getMessage() for x in caplog.records if x.levelname == "WARNING"]
    assert [warning in x and name in x for x in warnings] == [True] * bool(warning)


def test_flags_change_no_record_and_no_fingerprint(tmp_path):
    typed = [Record((Fact(f"Mug {n}", "lid", x),)) for n, x in enumerate("01")]
    records = column(tmp_path, "lid", "01")
    assert records == typed
    assert fingerprint(records) == fingerprint(typed)


def test_a_count_that_shows_itself_late_is_reported(tmp_path, caplog):
    records = column(tmp_path, "lid", "01" * SAMPLE + "21")
    assert meant(records[-2:]) == ["2", "1"]
    assert "then holds '2'" in caplog.text


@pytest.mark.parametrize("given_as", [list, pd.DataFrame])
def test_python_data_has_flags_too(given_as, caplog):
    rows = [{"item": "Mug", "rooms": n, "waterproof": n} for n in (1, 0)]
    records = list(as_records(given_as(rows), FileOptions()))
    assert [[x.object for x in record.facts_to_state] for record in records] == [
        ["1", "yes"],
        ["0", "no"],
    ]
    assert "0 or N as no: waterproof." in caplog.text


def test_a_count_that_shows_itself_after_texts_are_written_is_refused(tmp_path):
    column(tmp_path, "lid", "01" * SAMPLE + "2")
    with pytest.raises(UserError, match="earlier rows may be misread"):
        list(read_records(tmp_path / "table.csv", FileOptions().for_generating()))
