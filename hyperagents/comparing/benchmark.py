"""`benchmark.json`: each configuration's means, and how it differs from the incumbent."""

from __future__ import annotations

from statistics import fmean, stdev
from typing import Any

FORMAT = 1
_FIGURES = ("pass_rate", "tokens", "time_seconds")
Json = dict[str, Any]


def benchmark(result: Json, runs: list[Json]) -> Json:
    summary: Json = {}
    for cell in result["cells"]:
        own = [run for run in runs if run["configuration"] == cell["name"]]
        summary[cell["name"]] = {
            name: _spread([run[name] for run in own if run[name] is not None]) for name in _FIGURES
        }
        is_known = cell["fitness"] is not None and cell["tokens"]
        summary[cell["name"]]["quality_per_1k_tokens"] = 1000 * cell["fitness"] / cell["tokens"] if is_known else None
    first, *others = summary
    deltas = {name: _minus(summary[name], summary[first]) for name in others}
    if {"with_subagent", "without_subagent"} <= summary.keys():
        summary["delta"] = _minus(summary["with_subagent"], summary["without_subagent"])
    about = {key: result[key] for key in ("run_id", "date", "targets", "repeats", "judges", "evidence", "decision")}
    return {"version": FORMAT, **about, "run_summary": summary, "deltas": deltas, "runs": runs}


def _spread(values: list[float]) -> Json | None:
    if not values:
        return None
    return {
        "mean": fmean(values),
        "stddev": stdev(values) if values[1:] else 0.0,
        "min": min(values),
        "max": max(values),
    }


def _minus(a: Json, b: Json) -> Json:
    return {name: a[name] and b[name] and a[name]["mean"] - b[name]["mean"] for name in _FIGURES}
