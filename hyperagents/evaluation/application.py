"""Running a user's own program in a trial, with its calls to models going through the gateway."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hyperagents.errors import Unscored
from hyperagents.evaluation.domain import TrialContext
from hyperagents.models import gateway
from hyperagents.models.application_gateway import ApplicationGateway, Call
from hyperagents.system.process import Exit

NO_CALL = (
    "no call to a model reached the gateway in some trials. If the program has its own base URL, or another provider, "
    "its calls are neither counted nor capped"
)
_WRONG_KEY = (
    "the program sent the gateway a key of its own. It must take its key from OPENAI_API_KEY or ANTHROPIC_API_KEY, and "
    "not write over them, as `load_dotenv(override=True)` does"
)


def run_application(
    name: str,
    context: TrialContext,
    argv: Sequence[str],
    seconds: float,
    variables: Mapping[str, str | None] | None = None,
) -> tuple[Exit, list[Call]]:
    """Run a program in the workspace. Returns how it ended, and its calls to models in the order that they began."""
    processes = context.processes
    served = ApplicationGateway(context.meter, lambda choice: context.hire(choice, seconds), processes.secrets)
    variables = context.workspace.variables | {"HYPERAGENTS_DOMAIN": name} | served.variables | dict(variables or {})
    with gateway.serve(served):
        done = processes.run(argv, context.workspace.cwd, seconds, variables, served.is_waiting)
    if served.had_wrong_key and not served.calls:
        raise Unscored("blocked", _WRONG_KEY)
    context.warnings += [f"{name}: {warning}" for warning in dict.fromkeys(served.warnings)]
    return done, sorted(served.calls, key=lambda call: call.began)
