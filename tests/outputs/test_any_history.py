"""After any sequence of events, every typed cell is in some file, and no stale text is unmarked."""

import contextlib
import itertools
import os
import random
import re
import zipfile

import pytest

from tests.outputs.catalogue import forget, generate, load, reword, save, text_of

EVENTS = {
    "update": 6,
    "kill": 2,
    "overwrite": 0.5,
    "change_value": 3,
    "add_row": 1,
    "remove_row": 1,
    "change_patterns": 1,
    "edit_text": 4,
    "approve": 1,
    "add_note": 2,
    "type_in_data": 1,
    "sort": 1,
    "open_copy": 1,
    "save_copy": 1,
    "lose_ledger": 0.2,
}
# Nobody edits this row, so its text shows which patterns a copy of the output was written with.
WITNESS = {"item": "Urn", "colour": "grey", "price": "1", "sku": "S0"}


class Killed(BaseException):
    pass


class Shop:
    def __init__(self, folder, suffix, in_place, seed):
        self.random, self.numbers = random.Random(seed), itertools.count(1)
        self.folder, self.output, self.currency = folder, folder / f"out{suffix}", "euros"
        rows = [WITNESS, *(self.new_row() for _ in range(4))]
        generate(source := save(folder / "in.csv", rows), self.output, update=False)
        self.source = self.output if in_place else source
        self.copy, self.prices = (
            self.output.read_bytes(),
            {row["sku"]: {row["price"]} for row in rows},
        )
        self.true_of = {}
        """The row and the currency that a person had before them, for each of their texts."""

    def new_row(self):
        item, price = self.random.choice(["Mug", "Jug"]), str(self.random.randint(1, 3))
        return {"item": item, "colour": "red", "price": price, "sku": f"S{next(self.numbers)}"}

    def token(self):
        return f"typed{next(self.numbers)}x"

    def change(self, path, change):
        rows = load(path)
        if others := [row for row in rows if row["sku"] != "S0"]:
            change(self.random.choice(others), rows)
            save(path, rows)

    def change_value(self):
        def change(row, _):
            # In a single file, nothing shows a price that has come and gone between two updates.
            had = self.prices.setdefault(row["sku"], set()) if self.source == self.output else set()
            had.add(row["price"])
            row["price"] = self.random.choice(
                [x for x in map(str, range(1, 4 + len(had))) if x not in had]
            )
            had.add(row["price"])

        self.change(self.source, change)

    def add_row(self):
        save(self.source, [*load(self.source), self.new_row()])

    def remove_row(self):
        self.change(self.source, lambda row, rows: rows.remove(row))

    def change_patterns(self):
        self.currency = self.random.choice(["euros", "pounds", "francs"])
        reword(self.folder, self.currency)

    def edit_text(self, **cells):
        def change(row, rows):
            [witness] = [each["text"] for each in rows if each["sku"] == "S0"]
            self.true_of[text := self.token()] = (
                row["sku"],
                text_of(row, witness.split()[-1][:-1]),
            )
            row.update(text=text, **cells)

        self.change(self.output, change)

    def approve(self):
        self.edit_text(review="")

    def add_note(self):
        column = self.random.choice(["note", "review"])
        self.change(
            self.output,
            lambda row, _: row.update({column: f"{self.token()} {row.get(column, '')}"}),
        )

    def type_in_data(self):
        self.change(
            self.output, lambda row, _: row.update(colour=f"{row['colour']} {self.token()}")
        )

    def sort(self):
        self.change(
            self.random.choice([self.source, self.output]), lambda _, x: self.random.shuffle(x)
        )

    def open_copy(self):
        self.copy = self.output.read_bytes()

    def save_copy(self):
        self.output.write_bytes(self.copy)

    def lose_ledger(self):
        forget(self.output)
        self.update()
        self.open_copy()  # No file knows of older copies now.

    def typed(self):
        """What people have typed that is in the output, in a backup or among the replaced texts."""
        paths = [self.output, *self.folder.glob("*.bak"), *self.folder.glob("*.replaced.txt")]
        contents = []
        for path in paths:
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    contents += map(archive.read, archive.namelist())
            else:
                contents.append(path.read_bytes())
        return set(re.findall(rb"typed\d+x", b" ".join(contents)))

    def update(self, *flags, update=True):
        typed, wanted = self.typed(), {row["sku"]: row for row in load(self.source)}
        notes = {row["sku"]: row.get("note", "") for row in load(self.output)}
        generate(self.source, self.output, *flags, update=update)
        assert typed <= self.typed()
        rows = load(self.output)
        assert sorted(row["sku"] for row in rows) == sorted(wanted)
        for row in rows:
            fresh = text_of(wanted[row["sku"]], self.currency)
            assert text_of(row, self.currency) == fresh
            is_true = row["text"] == fresh or self.true_of.get(row["text"]) == (row["sku"], fresh)
            assert is_true or "To check: " in row["review"]
            assert not update or row.get("note", "") == notes.get(row["sku"], "")

    def overwrite(self):
        self.update("--overwrite", update=self.source == self.output)

    def kill(self):
        """Stops an update before or after one of the steps that change a file for good."""
        typed, steps, last = self.typed(), itertools.count(), self.random.randrange(12)

        def stopping(function):
            def step(*arguments):
                if next(steps) == last:
                    raise Killed
                function(*arguments)
                if next(steps) == last:
                    raise Killed

            return step

        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
            for name in ("fsync", "replace"):
                patch.setattr(os, name, stopping(getattr(os, name)))
            generate(self.source, self.output)
        assert typed <= self.typed()


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize(("suffix", "seeds"), [(".csv", 12), (".xlsx", 2)])
def test_no_typed_cell_is_lost_and_no_stale_text_is_unmarked(tmp_path, suffix, in_place, seeds):
    for seed in range(int(os.environ.get("SEEDS", seeds))):
        (folder := tmp_path / str(seed)).mkdir()
        shop = Shop(folder, suffix, in_place, seed)
        for event in [*shop.random.choices(list(EVENTS), EVENTS.values(), k=40), "update"]:
            print(seed, event)
            getattr(shop, event)()
