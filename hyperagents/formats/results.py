"""What scripts write: `predictions.csv` and `report.json`."""

from __future__ import annotations

import csv
import io
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.evals import plain_key
from hyperagents.formats.files import Decoded, decode, read_bytes, read_json
from hyperagents.formats.tables import SEPARATORS
from hyperagents.util import limits

PREDICTIONS = "predictions.csv"
REPORT = "report.json"
_NEEDED_COLUMNS = ("question_id", "prediction")
_TITLE_LINES = 30


@dataclass(frozen=True)
class Row:
    """One task's row of `predictions.csv`."""

    cells: dict[str, str]
    raw: bytes  # as the harness wrote it, which is how its reporter expects to read it

    @classmethod
    def of(cls, cells: dict[str, str]) -> Row:
        """Make the row that a harness would write for these cells."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(cells.values())
        return cls(cells, text.getvalue().encode())


@dataclass(frozen=True)
class Predictions:
    """A harness's `predictions.csv`, with its rows by task id."""

    header: bytes
    rows: dict[str, Row]
    encoding: str = "utf-8"  # the file's. `header` and each row's `raw` are in UTF-8.


@dataclass(frozen=True)
class Report:
    """A reporter's `report.json`."""

    score: float | None
    tasks: dict[str, dict[str, Any]]  # by id: any of `score`, `feedback` and `cost_usd`, not yet checked
    cost_usd: float | None


def read_predictions(path: Path) -> Predictions:
    data = read_bytes(path, PREDICTIONS, limits.TABLE_BYTES)
    try:
        decoded = decode(data, PREDICTIONS)
    except InputError:  # a model's answer may have been cut inside a character
        decoded = Decoded(data.decode("utf-8-sig", "surrogateescape"), "utf-8")
    lines = list(io.StringIO(decoded.text, newline=""))
    header_index, separator = _find_header(lines)
    title = "".join(lines[:header_index]).encode("utf-8", "surrogateescape")
    records = _records(lines[header_index:], separator)
    if not records:
        raise InputError(f"{PREDICTIONS} is empty")
    header_cells, header = records[0]
    columns = _columns(header_cells, header)
    rows: dict[str, Row] = {}
    for cells, raw in records[1:]:
        row = _row(cells, raw, columns, separator)
        identifier = row.cells.get("question_id", "").strip()
        if identifier in rows:
            raise InputError(f'{PREDICTIONS} has two rows for "{identifier}"')
        rows[identifier] = row
    return Predictions(title + header, rows, decoded.encoding)


def _find_header(lines: list[str]) -> tuple[int, str]:
    """The index of the line that names the columns, and its separator."""
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in SEPARATORS:
            keys = {plain_key(cell.strip('"\r\n ')) for cell in line.split(separator)}
            if keys.issuperset(_NEEDED_COLUMNS):
                return index, separator
    return 0, ","


def _records(lines: list[str], separator: str) -> list[tuple[list[str], bytes]]:
    """Each record that is not blank, as its cells and as it was written."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = []
    lines_read = 0
    for cells in reader:
        raw = "".join(lines[lines_read : reader.line_num]).encode("utf-8", "surrogateescape")
        lines_read = reader.line_num
        if max(map(len, cells), default=0) > limits.FIELD_CHARS:
            raise InputError(
                f"{PREDICTIONS}: line {lines_read}: a field has over {limits.FIELD_CHARS:,} characters, the limit"
            )
        if any(cell.strip() for cell in cells):
            readable = [cell.encode("utf-8", "surrogateescape").decode("utf-8", "replace") for cell in cells]
            records.append((readable, raw))
    return records


def _columns(cells: list[str], header: bytes) -> list[str]:
    """The columns' names, which must include each needed one once."""
    columns = [plain_key(cell) for cell in cells]
    while columns and not columns[-1]:
        columns.pop()
    for needed in _NEEDED_COLUMNS:
        if columns.count(needed) != 1:
            raise InputError(f'{PREDICTIONS} needs one "{needed}" column, but its header is {header.strip()[:80]!r}')
    return columns


def _row(cells: list[str], raw: bytes, columns: list[str], separator: str) -> Row:
    """Match a record's cells to the columns."""
    width = len(columns)
    if any(cells[width:]) and columns[-1] == "prediction":  # an answer with commas, written unquoted
        cells = next(csv.reader(io.StringIO(raw.decode("utf-8", "replace"), newline=""), delimiter=separator))
        cells[width - 1 :] = [separator.join(cells[width - 1 :])]
    lacks_prediction = columns.index("prediction") >= len(cells)
    if lacks_prediction or any(cells[width:]):
        raise InputError(f"{PREDICTIONS}: the row {raw.strip()[:80]!r} does not fit the header. Quote its fields.")
    return Row(dict(zip(columns, cells, strict=False)), raw)


def read_report(path: Path, score_key: str, score_range: list[float]) -> Report:
    report = read_json(path, REPORT)
    if not isinstance(report, dict):
        raise InputError(f"{REPORT} is not a JSON object")
    spellings = {plain_key(key): key for key in (score_key, "scores", "cost_usd")}
    report = {spellings.get(plain_key(key), key): value for key, value in report.items()} | report
    if score_key not in report:
        raise InputError(f'{REPORT} has no "{score_key}", the domain\'s score_key. Its keys are {list(report)}')
    entries = report.get("scores")
    tasks = {
        identifier.strip(): entry if isinstance(entry, dict) else {"score": entry}
        for identifier, entry in (entries.items() if isinstance(entries, dict) else ())
    }
    score = read_score(report[score_key], f'{REPORT}: "{score_key}"', score_range)
    return Report(score, tasks, read_cost(report.get("cost_usd"), f'{REPORT}: "cost_usd"'))


def read_score(value: object, name: str, score_range: list[float]) -> float | None:
    """The score on a scale of 0 to 1, or none for null."""
    if value is None:
        return None
    worst, best = score_range
    score = (_number(value, name) - worst) / (best - worst)
    if not -1e-9 <= score <= 1 + 1e-9:
        raise InputError(f'{name} is {value}, outside {worst:g} to {best:g}. For another scale, set "score_range".')
    return min(1.0, max(0.0, score))


def read_cost(value: object, name: str) -> float | None:
    if value is None:
        return None
    cost = _number(value, name)
    if cost < 0:
        raise InputError(f"{name} is negative")
    return cost


def cell_value(cell: str | None) -> object:
    """A CSV cell as the number that it spells, if it does. An empty cell is null."""
    try:
        return float(cell) if cell and cell.strip() else None
    except ValueError:
        return cell


def _number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or abs(value) > 1e300 or math.isnan(value):
        raise InputError(f"{name} is {json.dumps(value)[:40]}, not a finite number")
    return float(value)
