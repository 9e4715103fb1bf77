"""Rewrites a table's row as a line of names and values, so that it can be parsed like any other line."""

from __future__ import annotations

import re

from hypersweep._lazy_regex import lazy_regex
from hypersweep.agent.output.line_patterns import ANY_VALUE

_BORDERS = "|│┃║"
_BORDER = lazy_regex(f"[{_BORDERS}]")
_GAP = lazy_regex(r"\t| {2,}")
_BAR_AFTER_CELLS = lazy_regex(r": {1,3}\d{1,3}%[| ]")
_NUMBER_START = lazy_regex(r"[-+]?\.?\d|(?ai:nan|-?inf)$")
_WHOLE = lazy_regex(r"\d{1,12}")
_TOTALS = frozenset(("all", "total", "overall", "mean", "average", "avg"))
_STEP_NAMES = frozenset(("step", "iter", "iteration"))
_MOST_CELLS = 128
_MOST_HEADERS = 4


class Tables:
    """Reads columns under a header, and boxes that have a name and a value in each row."""

    def __init__(self, objective: str, step_name: str | None) -> None:
        self._objective = objective
        self._counter = (step_name or "epoch").lower()
        # By their number of cells, since two tables may take turns.
        self._tables: dict[int, _Columns] = {}
        self._group = ""

    def has_header(self) -> bool:
        """Whether a line of bare numbers can mean anything."""
        return bool(self._tables)

    def rewrite(self, text: str, *, is_key: bool) -> str:
        """The line as it is, if it is no part of a table. Columns are read from key lines only."""
        bar = _BAR_AFTER_CELLS.search(text) if "%" in text else None
        row = text[: bar.start()] if bar else text
        if "=" in row or ": " in row:
            return text
        separator, cells = _split(row.strip())
        if not 2 <= len(cells) <= _MOST_CELLS:
            return text
        numeric = [_NUMBER_START.match(cell) is not None for cell in cells]
        if is_key and not any(numeric) and self._take_header(row, separator, cells):
            return ""
        if is_key and sum(numeric) >= max(2, sum(map(bool, cells)) / 2):
            # A data frame prints its index before the first column.
            table = self._tables.get(len(cells)) or self._tables.get(len(cells) - 1)
            if table and table.separator == separator and (line := table.read(row, cells)) is not None:
                return line
        return self._boxed(row, cells, numeric, is_key) if separator == "|" and cells[0] and not numeric[0] else text

    def _take_header(self, row: str, separator: str, cells: list[str]) -> bool:
        names = [cell if "(" in cell else cell.rstrip(")") for cell in cells]
        if self._objective not in names and self._counter not in (name.lower() for name in names[:2]):
            return False
        self._tables.pop(len(names), None)
        counts = names[0].lower() == self._counter or names[0].lower() in _STEP_NAMES
        self._tables[len(names)] = _Columns(row, separator, names, counts)
        if len(self._tables) > _MOST_HEADERS:
            del self._tables[next(iter(self._tables))]
        return True

    def _boxed(self, row: str, cells: list[str], numeric: list[bool], is_key: bool) -> str:
        name = cells[0]
        if name.endswith("/") and not any(cells[1:]):
            self._group = name if is_key else self._group
            return ""
        if not all(numeric[1:]):
            return row
        label = ""
        if self._group and row.strip()[1:].startswith("  "):
            label, name = (self._group[:-1], name) if name == self._objective else ("", self._group + name)
        return " ".join([label, *(f'"{name}": {cell}' for cell in cells[1:])])


class _Columns:
    """A header, and what its rows have been like. Other numbers may be printed between them."""

    def __init__(self, header: str, separator: str, names: list[str], counts: bool) -> None:
        self.separator = separator
        self._names = names
        self._edges = _last_cell(header)
        self._counts = counts
        self._count = 0
        self._is_over = False
        self._had_fraction = False
        self._had_total = False

    def read(self, row: str, cells: list[str]) -> str | None:
        """The row's names and values, or None if it is not a row of this table."""
        if len(cells) > len(self._names) and not (self._counts and cells[0].isdecimal()):
            return None
        cells = cells[-len(self._names) :]
        count = _WHOLE.match(cells[0]) if self._counts else None
        if self._is_over or (self._counts and not count) or not self._looks_alike(row, count):
            return None
        if count:
            # Under one header the epochs only rise, so another table has begun.
            self._is_over, self._count = int(count[0]) < self._count, int(count[0])
            if self._is_over:
                return None
        labels = [cell for cell in cells if cell and not _NUMBER_START.match(cell)]
        # Rows for each class follow the row for all of them.
        if labels and labels[0].lower() in _TOTALS:
            self._had_total = True
        elif labels and labels[0] == cells[0] and self._had_total:
            return ""
        return ", ".join(
            labels + [f'"{name}": {cell}' for name, cell in zip(self._names, cells) if ANY_VALUE.match(cell)]
        )

    def _looks_alike(self, row: str, count: re.Match[str] | None) -> bool:
        """Whole numbers may be a confusion matrix, so they must line up with the header or have the next epoch."""
        if "." in row or "nan" in row.lower():
            self._had_fraction = True
            return True
        if self.separator != " " or any(abs(ours - its) <= 1 for ours, its in zip(self._edges, _last_cell(row))):
            return True
        return not self._had_fraction and count is not None and int(count[0]) <= self._count + 1


def has_border(text: str) -> bool:
    """Whether the line may be a row of a box."""
    return _BORDER.search(text) is not None


def _last_cell(row: str) -> tuple[int, int]:
    row = row.rstrip()
    return row.rfind(" ") + 1, len(row)


def _split(row: str) -> tuple[str, list[str]]:
    if has_border(row):
        return "|", [cell.strip() for cell in _BORDER.split(row.strip(_BORDERS))]
    if "\t" in row or "  " in row:
        return "\t" if "\t" in row else " ", [cell.strip() for cell in _GAP.split(row) if cell.strip()]
    return (",", row.split(",")) if "," in row and " " not in row else (" ", row.split())
