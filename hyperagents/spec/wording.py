"""Costs, caps and gains in words, the same in a terminal, on a page and in a report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from hyperagents.util.text import count, dollars

if TYPE_CHECKING:  # `--help` imports this module, and must not wait for pydantic
    from hyperagents.spec.cost import Cost, Spent
    from hyperagents.spec.scores import Gain, Proof


def spend(spent: Spent, *, brief: bool = False) -> str:
    """The task runs and dollars spent, as a phrase."""
    amount = dollars(spent.usd or 0.0)
    if spent.unpriced:
        amount = f"{amount} and some unreported cost" if spent.usd else "cost not reported"
    elif spent.assumed_usd >= 0.005 and not brief:
        amount += f", of which ${spent.assumed_usd:.2f} is assumed for calls lost or not reported"
    runs = count(spent.task_runs, "task run")
    if spent.cached:
        runs += f" and {spent.cached} from the cache"
    return f"{runs}, {amount}"


def unfinished_replies(cost: Cost) -> list[str]:
    """A note each for the replies that were cut off and those that were refused, if there were any."""
    notes = []
    if cost.cut_off:
        notes.append(f'Replies that were cut off at their "max_tokens": {cost.cut_off}.')
    if cost.refused:
        notes.append(f"Replies in which a model refused: {cost.refused}.")
    return notes


class Capped(Protocol):
    @property
    def max_cost_usd(self) -> float | None: ...

    @property
    def max_task_runs(self) -> int | None: ...


def caps(options: Capped) -> str:
    """The run's caps as a clause that can end a sentence, or "" if it has none."""
    amounts = []
    if options.max_cost_usd is not None:
        amounts.append(f"${options.max_cost_usd:g}")
    if options.max_task_runs:
        amounts.append(count(options.max_task_runs, "task run"))
    return f", with a cap of {' and '.join(amounts)}" if amounts else ""


def cost_of_proof(proof: Proof) -> str:
    """What settling an inconclusive verdict would take, as a sentence or two."""
    price = f", or {dollars(proof.usd)}" if proof.usd else ""
    words = f"Settling it would take about {count(proof.task_runs, 'task run')}{price}."
    if proof.new_tasks:
        words += f" For that, add about {count(proof.new_tasks, 'new task')}."
    return words


def regression(cells: Sequence[str], incumbent: str) -> str:
    """The headline of a comparison in which these cells are proven worse."""
    return f"{' and '.join(cells)} {'is' if len(cells) == 1 else 'are'} worse than {incumbent}."


def saving(before: float | None, after: float | None) -> str:
    """What a change in the dollars for one task comes to. It is empty if there is none, or if it is not known."""
    if before is None or after is None or abs(before - after) * 1000 < 0.005:
        return ""
    amount = dollars(1000 * abs(before - after))
    return f"saves {amount} in 1,000 tasks" if after < before else f"costs {amount} more in 1,000 tasks"


def interval(gain: Gain | None) -> str:
    """A gain with its 95% interval."""
    return f"{gain.mean:+.3f} ({gain.low:+.3f} to {gain.high:+.3f})" if gain else ""
