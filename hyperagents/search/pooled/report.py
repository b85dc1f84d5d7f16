"""What the search believes each of a finalist's hunks does. This is search evidence: no verdict has tested it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from hyperagents.search.pooled.pool import Mix, Pool
from hyperagents.search.pooled.posterior import Array
from hyperagents.spec.needs import Piece
from hyperagents.spec.scores import HunkEffect

DRAWS = 200
STRETCH = 1.4  # of each interval. The model takes its learned variances as known, and so is too sure of itself.
RESULTS = 10  # with fewer, a prompt counts as not run
TELLING_CHANGE = 0.5  # in a task's mean score


def hunk_effects(pool: Pool, mix: Mix) -> list[HunkEffect]:
    """Each hunk's effect: the fitness that would be lost by taking it, alone, out of the mix.

    This is a leave-one-out ablation in the model, with a 95% credible interval from Monte Carlo draws of the posterior.

    What the mix gains as a whole counts too. Where the mix without the hunk was never run, the interval allows for any
    effect that such a prompt might have as a whole.
    """
    model = pool.model
    vector = pool.vector(mix)
    names = sorted(mix, key=pool.places.__getitem__)
    alone = np.array([pool.vector([name]) for name in names])
    rng = np.random.default_rng(0)
    rows = [_row_if_run(pool, other) for other in (mix, *(mix - {name} for name in names))]
    by_task = []
    for theta in model.draws(DRAWS):
        wholes = np.array([[model.draw_whole(row, theta, rng)] for row in rows])
        with_all = model.logits(vector, len(mix), theta=theta) + wholes[0]
        without = model.logits(vector, len(mix) - 1, theta=theta) - alone @ model.effects(theta)
        by_task.append(expit(with_all) - expit(without + wholes[1:]))
    losses = np.array(by_task) @ pool.weights
    believed = np.mean(by_task, axis=0)
    seen = _changes(pool, names)
    # A hunk that often ran beside a good one looks good too, so the model must agree.
    agreed = np.where(believed * np.sign(seen) > TELLING_CHANGE / 2, seen, 0.0)
    means = np.mean(losses, axis=0)
    lows, highs = np.clip(means + STRETCH * (np.quantile(losses, [0.025, 0.975], axis=0) - means), -1, 1)
    effects = []
    for name, mean, low, high, changes in zip(names, means, lows, highs, agreed, strict=True):
        hunk = pool.hunk_index.by_id[name]
        effects.append(
            HunkEffect(
                id=name,
                path=hunk.path,
                old=hunk.old,
                new=hunk.new,
                pieces=[Piece(each.path, each.old, each.new) for each in hunk.hunks] if hunk.hunks[1:] else [],
                generation=pool.origins[name],
                mean=mean,
                low=low,
                high=high,
                fixed=[pool.tasks[task] for task in np.flatnonzero(changes > TELLING_CHANGE)],
                broken=[pool.tasks[task] for task in np.flatnonzero(changes < -TELLING_CHANGE)],
            )
        )
    return effects


def _row_if_run(pool: Pool, mix: Mix) -> int | None:
    """The mix's row in the model, if it has enough results to count as run."""
    prompt = pool.prompts.get(mix)
    if prompt and len(prompt.scores) >= min(RESULTS, len(pool.select)):
        return prompt.row
    return None


def _changes(pool: Pool, names: Sequence[str]) -> Array:
    """For each hunk and task, the mean score with the hunk minus that without. It is 0 where either was never run."""
    prompts = list(pool.prompts.values())
    scores, runs = np.zeros((2, len(prompts), len(pool.tasks)))
    for row, prompt in enumerate(prompts):
        scores[row, list(prompt.scores)] = list(prompt.scores.values())
        runs[row, list(prompt.scores)] = 1
    has = np.array([[name in prompt.mix for prompt in prompts] for name in names], dtype=float)
    lacks = 1 - has
    with_it = (has @ scores) / np.maximum(has @ runs, 1)
    without = (lacks @ scores) / np.maximum(lacks @ runs, 1)
    return np.where((has @ runs > 0) & (lacks @ runs > 0), with_it - without, 0.0)
