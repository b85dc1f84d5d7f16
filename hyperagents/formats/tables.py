"""Tasks in a CSV, a TSV or a workbook. Every cell stays text, so `007` and `NA` mean what they say."""

from __future__ import annotations

import contextlib
import csv
import datetime
import decimal
import io
import json
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.evals import ANSWERS, PROMPTS, plain_key
from hyperagents.formats.fields import GIVE_FIELDS, is_answer_name
from hyperagents.util import limits
from hyperagents.util.extras import require_extra

SEPARATORS = ",;\t|"
_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_TITLE_ROWS = 30
_YES = ("true", "yes", "y", "1")
_NO = ("false", "no", "n", "0")
_NAMES = {*PROMPTS, *ANSWERS, "question_id", "id", "should_trigger"}
_LISTS = ("assertions", "expectations", "files")
_READ = {*_NAMES, *_LISTS, "must_pass", "split", "kind", "scoring", "tolerance", "route", "outcome"}
Rows = Sequence[Sequence[str]]
csv.field_size_limit(2**31 - 1)


def from_text(text: str, name: str, columns: Collection[str] = ()) -> list[dict[str, Any]] | None:
    """The tasks in a table of text, or none if no separator gives a header. `columns` are more names that mark one."""
    separator = _separator(text, columns)
    return _tasks(_rows(text, separator, name), name, columns) if separator else None


def records_in(text: str, name: str) -> list[dict[str, str]]:
    """A table of promptfoo's tests, with each column under its name as it is written."""
    columns = [plain_key(column) for column in re.findall(r"__expected\d*", text[:5000], re.IGNORECASE)]
    rows = _rows(text, _separator(text, columns) or ",", name)
    place = _header(rows, columns) or 0
    keys = [cell.strip().lower() if cell.strip().startswith("__") else cell.strip() for cell in rows[place]]
    return [cells for _, cells in _records(rows, place, keys, name)]


def _separator(text: str, columns: Collection[str]) -> str | None:
    """The one that gives the widest header, if any gives one."""
    start = "".join(text.splitlines(keepends=True)[:_TITLE_ROWS])
    widths = {}
    for candidate in SEPARATORS:
        first_rows = list(csv.reader(io.StringIO(start, newline=""), delimiter=candidate, skipinitialspace=True))
        place = _header(first_rows, columns)
        if place is not None:
            widths[candidate] = len(first_rows[place])
    return max(widths, key=widths.__getitem__, default=None)


def _rows(text: str, separator: str, name: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows += csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        if separator != "\t":
            raise InputError(
                f"{name}: row {len(rows) + 1} has a quotation mark that is never closed, or is out of place"
            ) from None
        rows = [line.split("\t") for line in re.split(r"\r\n?|\n", text)]  # much that writes TSV quotes nothing
    return rows or [[]]


def from_workbook(data: bytes, name: str, columns: Collection[str] = ()) -> list[dict[str, Any]]:
    """The tasks in a workbook, in which exactly one visible sheet must have them."""
    from openpyxl import load_workbook

    try:
        _require_small_workbook(data, name)
        values = load_workbook(io.BytesIO(data), data_only=True)
        formulas = load_workbook(io.BytesIO(data), data_only=False)
        sheets = {
            sheet.title: _sheet_rows(sheet, formulas[sheet.title], name)
            for sheet in values.worksheets
            if sheet.sheet_state == "visible"
        }
    except (zipfile.BadZipFile, KeyError, ValueError, OSError, SyntaxError):
        raise InputError(f"{name}: not a readable .xlsx workbook") from None
    tables = [title for title, rows in sheets.items() if _header(rows, ()) is not None]
    tables = tables or [title for title, rows in sheets.items() if _header(rows, columns) is not None]
    if not tables:
        raise InputError(no_header(name))
    if len(tables) > 1:
        raise InputError(f"{name}: the sheets {' and '.join(tables)} both have tasks. Keep one in a file")
    return _tasks(sheets[tables[0]], name, columns)


def from_parquet(data: bytes, name: str) -> list[dict[str, Any]]:
    require_extra("parquet", f"{name}, a Parquet file,", ["pyarrow"])
    import pyarrow.parquet

    try:
        rows: list[dict[str, Any]] = []
        size = 0
        for batch in pyarrow.parquet.ParquetFile(io.BytesIO(data)).iter_batches(batch_size=64):
            size += batch.nbytes
            if size > limits.TABLE_BYTES or len(rows) + len(batch) > limits.TASKS:
                most = f"{limits.TASKS:,} tasks and {limits.TABLE_BYTES // limits.MB} MB"
                raise InputError(f"{name}: unpacked, it is over the limit of {most}")
            rows += batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{name}: not a readable Parquet file: {error}") from None
    shown = (datetime.date, decimal.Decimal)
    return [{key: str(value) if isinstance(value, shown) else value for key, value in row.items()} for row in rows]


def _require_small_workbook(data: bytes, name: str) -> None:
    """Loading it makes an object of each cell that is filled in, or is in a merged or linked range."""
    from openpyxl.worksheet.cell_range import CellRange

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.TABLE_BYTES:
            raise InputError(f"{name}: unzipped, it is over the limit of {limits.TABLE_BYTES // limits.MB} MB")
        sheets = (archive.read(part) for part in archive.namelist() if part.endswith(".xml"))
        ranges = [CellRange(found.decode()) for sheet in sheets for found in _RANGE.findall(sheet)]
    if sum(each.size["columns"] * each.size["rows"] for each in ranges) > limits.MERGED_CELLS:
        raise InputError(f"{name}: it merges over the limit of {limits.MERGED_CELLS:,} cells. Unmerge whole columns")


def _sheet_rows(sheet: Any, formula_sheet: Any, name: str) -> list[list[str]]:
    """The text of each cell, as far as the last that has any. Columns that are empty throughout are left out.

    `formula_sheet` is the same sheet, with formulas in place of their values.
    """
    stored = formula_sheet._cells.items()  # `iter_rows` would make every cell between here and a far-off one
    texts = {place: _shown(sheet.cell(*place), formula, name) for place, formula in stored if formula.value is not None}
    for merged in sheet.merged_cells.ranges:  # a cell that spans rows is meant for each
        if first := texts.get((merged.min_row, merged.min_col)):
            texts |= {(row, merged.min_col): first for row in range(merged.min_row, merged.max_row + 1)}
    columns = sorted({column for _, column in texts})
    filled = {row for row, _ in texts}
    if len(filled) * len(columns) > limits.TABLE_BYTES // 8:
        raise InputError(f"{name}: {len(filled):,} rows of {len(columns):,} columns are too many cells")
    empty: list[str] = []
    numbers = range(1, max(filled, default=1) + 1)
    return [[texts.get((row, column), "") for column in columns] if row in filled else empty for row in numbers]


def no_header(name: str) -> str:
    """The message for a table in which no header was found."""
    return (
        f"{name}: no row names the columns. A table of tasks needs one of these: {', '.join(PROMPTS)}. "
        f"Rename a column, or {GIVE_FIELDS}"
    )


def _header(rows: Rows, columns: Collection[str]) -> int | None:
    """The index of the header. A title may be a column's name too, so the row with the most names wins."""
    names = [[key for key in map(plain_key, row) if key in _NAMES] for row in rows[:_TITLE_ROWS]]
    candidates = [place for place, keys in enumerate(names) if "question_id" in keys or set(keys) & set(PROMPTS)]
    if not candidates:
        names = [
            [key for key in map(plain_key, row) if key in columns or (columns and is_answer_name(key))]
            for row in rows[:_TITLE_ROWS]
        ]
        candidates = [place for place, keys in enumerate(names) if keys][:2]  # further down, such a word is a value
        return max(candidates, key=lambda place: sum(map(bool, rows[place])), default=None)
    return max(candidates, key=lambda place: (len(names[place]), sum(map(bool, rows[place]))), default=None)


def _column_key(cell: str) -> str:
    """Our spelling for a column that we read, and the user's for any other."""
    key = plain_key(cell)
    return key if key in _READ else cell.strip()


def _tasks(rows: Rows, name: str, columns: Collection[str]) -> list[dict[str, Any]]:
    """A task for each row below the header, but for a last one of totals."""
    place = _header(rows, columns) or 0
    keys = [_column_key(cell) for cell in rows[place]]
    if twice := [key for key in keys if key and keys.count(key) > 1]:
        raise InputError(f'{name}: two columns are named "{twice[0]}"')
    tasks = [
        {key: _value(key, cell, where) for key, cell in cells.items() if cell or key not in _READ}
        for where, cells in _records(rows, place, keys, name)
    ]
    return tasks[:-1] if len(tasks) > 1 and _is_whole(tasks[-2]) and _is_total(tasks[-1]) else tasks


def _records(rows: Rows, place: int, keys: list[str], name: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row below the header that is not blank, the header again or the end of a fence, and where it is."""
    for number, row in enumerate(rows[place + 1 :], place + 2):
        where = f"{name}: row {number}"
        if any(cell.strip() for cell in row[len(keys) :]):
            raise InputError(f"{where} has more cells than the header. Quote any text that has a separator")
        cells = {key: cell.replace("\r\n", "\n").strip() for key, cell in zip(keys, row, strict=False) if key}
        if any(cells.values()) and list(row) not in (list(rows[place]), ["```"]):
            yield where, cells


def _is_whole(row: dict[str, Any]) -> bool:
    return any(key in row for key in PROMPTS) and any(key in row for key in ANSWERS)


def _is_total(row: dict[str, Any]) -> bool:
    """Whether it only sums up the rows above it: the word, and no task's input with its answer."""
    cells = [str(value) for value in row.values() if value != ""]
    has_word = any(
        re.fullmatch(r"(grand )?(totals?|sum|count|average|mean):?", cell, re.IGNORECASE) for cell in cells[:1]
    )
    return has_word and not _is_whole(row) and all(re.fullmatch(r"[\d\s.,%-]+", cell) for cell in cells[1:])


def _value(key: str, cell: str, where: str) -> Any:
    """What a cell means in this column: a flag, a list, a number, or else its text."""
    if key in ("must_pass", "should_trigger") and cell.lower() in (*_YES, *_NO):
        return cell.lower() in _YES
    if key in _LISTS:
        with contextlib.suppress(ValueError):
            parsed = json.loads(cell)
            if isinstance(parsed, list):
                return parsed
        return [line.strip() for line in cell.split("\n") if line.strip()]
    if key == "tolerance":
        if not re.fullmatch(r"\d*\.?\d+|0,\d+|\d+,\d{1,2}", cell):  # 1,000 could mean either
            raise InputError(f'{where}: the tolerance "{cell}" is not a number such as 0.5')
        return float(cell.replace(",", "."))
    return cell


def _shown(cell: Any, formula: Any, name: str) -> str:
    """A cell's value as the spreadsheet shows it."""
    value = cell.value
    if (value is None and formula.value is not None) or cell.data_type == "e":
        raise InputError(
            f"{name}: the formula in {formula.coordinate} has no value. Open the file, mend it and save it"
        )
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if digits := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format or ""):
            whole, decimals, percent = digits.groups("")
            width = len(f"{whole}.{decimals}") if decimals else len(whole)
            if percent:
                value *= 100
            return f"{value:0{width}.{len(decimals)}f}{percent}"
        return f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
