"""What a table's rows have shown of a patterns file: slips that no single text gives away."""

import collections
from collections.abc import Iterator

_MOST_VALUES = 5


class Usage:
    def __init__(self) -> None:
        self._expected: dict[tuple[int, str], None] = {}
        self._settled: set[tuple[int, str]] = set()
        self._unknown = collections.defaultdict[str, dict[str, bool]](dict)

    def expect(self, line: int, what: str) -> None:
        """`what` completes "no row ...", as "meets {type=jug}" does."""
        self._expected[line, what] = None

    def see(self, line: int, what: str) -> None:
        self._settled.add((line, what))

    def see_unknown(self, column: str, value: str) -> None:
        if len(self._unknown[column]) < _MOST_VALUES:
            self._unknown[column].setdefault(value, False)

    def new_remarks(self) -> Iterator[str]:
        """Each is given once, however many batches of rows follow."""
        for line, what in sorted(self._expected.keys() - self._settled):
            self.see(line, what)
            yield f"line {line}: no row {what}"
        for column, values in sorted(self._unknown.items()):
            if new := [value for value, is_told in values.items() if not is_told]:
                values.update(dict.fromkeys(new, True))
                listed = ", ".join(repr(value[:40]) for value in new)
                yield f"the file lists values of {column}, but no line knows {listed}"
