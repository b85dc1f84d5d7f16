"""What a front end can ask for."""

from __future__ import annotations

from hyperagents.commands.requests import CompareRequest, EvaluateRequest, EvolveRequest, FunctionRequest, RunRequest

__all__ = ["CompareRequest", "EvaluateRequest", "EvolveRequest", "FunctionRequest", "RunRequest"]
