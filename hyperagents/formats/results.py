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
from hyperagents.formats.files import encoding_of, read_bytes, read_json
from hyperagents.formats.tables import SEPARATORS
from hyperagents.util import limits

PREDICTIONS = "predictions.csv"
REPORT = "report.json"


@dataclass(frozen=True)
class Row:
    cells: dict[str, str]
    raw: bytes  # as the harness wrote it, which is how its reporter expects to read it

    @classmethod
    def of(cls, cells: dict[str, str]) -> Row:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(cells.values())
        return cls(cells, text.getvalue().encode())


@dataclass(frozen=True)
class Predictions:
    header: bytes
    rows: dict[str, Row]
    encoding: str = "utf-8"  # the file's. `header` and each row's `raw` are in UTF-8.


@dataclass(frozen=True)
class Report:
    score: float | None
    tasks: dict[str, dict[str, Any]]  # by id: any of `score`, `feedback` and `cost_usd`, not yet checked
    cost_usd: float | None


def read_predictions(path: Path) -> Predictions:
    data = read_bytes(path, PREDICTIONS, limits.TABLE_BYTES)
    try:
        text = data.decode(encoding := encoding_of(data, PREDICTIONS))
    except InputError:  # a model's answer may have been cut inside a character
        text = data.decode(encoding := "utf-8", "surrogateescape").removeprefix("\ufeff")
    lines = list(io.StringIO(text, newline=""))
    title, separator = next(
        (
            (place, own)
            for place, line in enumerate(lines[:30])
            for own in SEPARATORS
            if {"question_id", "prediction"} <= {plain_key(cell.strip('"\r\n ')) for cell in line.split(own)}
        ),
        (0, ","),
    )
    above = "".join(lines[:title]).encode("utf-8", "surrogateescape")
    lines = lines[title:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = []
    done = 0
    for cells in reader:
        raw = "".join(lines[done : reader.line_num]).encode("utf-8", "surrogateescape")
        done = reader.line_num
        if max(map(len, cells), default=0) > limits.FIELD_CHARS:
            raise InputError(
                f"{PREDICTIONS}: line {done}: a field has over {limits.FIELD_CHARS:,} characters, the limit"
            )
        if any(cell.strip() for cell in cells):
            records.append(([c.encode("utf-8", "surrogateescape").decode("utf-8", "replace") for c in cells], raw))
    if not records:
        raise InputError(f"{PREDICTIONS} is empty")
    (names, header), *body = records
    names = [plain_key(name) for name in names]
    while names[-1:] == [""]:
        names.pop()
    for needed in ("question_id", "prediction"):
        if names.count(needed) != 1:
            raise InputError(f'{PREDICTIONS} needs one "{needed}" column, but its header is {header.strip()[:80]!r}')
    rows: dict[str, Row] = {}
    for cells, raw in body:
        if any(cells[len(names) :]) and names[-1] == "prediction":  # an answer with commas, written unquoted
            cells = next(csv.reader(io.StringIO(raw.decode("utf-8", "replace"), newline=""), delimiter=separator))
            cells[len(names) - 1 :] = [separator.join(cells[len(names) - 1 :])]
        if (len(cells) < len(names) and names.index("prediction") >= len(cells)) or any(cells[len(names) :]):
            raise InputError(f"{PREDICTIONS}: the row {raw.strip()[:80]!r} does not fit the header. Quote its fields.")
        row = Row(dict(zip(names, cells, strict=False)), raw)
        identifier = row.cells.get("question_id", "").strip()
        if rows.setdefault(identifier, row) is not row:
            raise InputError(f'{PREDICTIONS} has two rows for "{identifier}"')
    return Predictions(above + header, rows, encoding)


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
    if (cost := _number(value, name)) < 0:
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
