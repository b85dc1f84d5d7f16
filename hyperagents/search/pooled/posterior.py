"""One Bayesian model of every result of a search: a hierarchical logistic regression.

    logit(score) = domain + topics + task + the effects of the hunks present + size + an effect of the whole prompt

It is like an item response (Rasch) model in which each task has a difficulty, and a prompt's ability comes from its
hunks and a random effect of its own.

Tasks on one topic tend to be equally hard, so a task's difficulty can be guessed before it has been run.

A hunk has an effect on all tasks, one on the tasks that it resembles, and one in each domain. How large each kind of
effect tends to be is learned from the run (empirical Bayes), and that is what tells a prompt whose parts add up from
one that acts as a whole.

Inference is by expectation propagation, which stands in for each result's likelihood with a normal factor, its "site".
Each result is taken in as it comes (assumed density filtering), and all are refitted now and then.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack
from scipy.linalg.blas import dger
from scipy.sparse import csr_array
from scipy.special import expit

Array = NDArray[np.float64]
MAX_HUNKS = 128  # beyond this, the least promising are fixed at their estimates, so that each step stays quick
MAX_RESULTS = 4000  # likewise, older results than these are forgotten
REFIT_GROWTH = 0.15  # results between refits, as a share of all so far, within the next two limits
REFIT_LEAST = 10
REFIT_MOST = 400
_SHARED_VARIANCES = (0.04, 0.15, 0.2)  # of the average hunk's general and local effect, and of the cost of size
# An edit has more to gain than to lose where much fails. These are the prior means of the same three, for each unit
# by which the baseline's failure rate exceeds `_BREAK_EVEN`.
_SHARED_MEANS = np.array([0.2, 1.5, 0.0])
_BREAK_EVEN = 0.25
_MOST_HEADROOM = 0.5
# An edit that draws a model towards one kind of answer draws it away from the others. That loss is spread too thinly
# to be seen, so this share of what a hunk adds on the tasks that it resembles is taken to come off all tasks.
_BORROWED = 0.7
_GRID = np.linspace(-5, 5, 61)  # quadrature points, in standard deviations
_SIZE_SCALE = 100  # pairs of hunks


def chance(logits: Array, variances: Array | float = 0.0) -> Array:
    """The expected score where the logit is uncertain, by the probit approximation to the logistic-normal integral."""
    result: Array = expit(logits / np.sqrt(1 + np.pi * variances / 8))
    return result


@dataclass
class Variances:
    """The variances that are learned, on the logit scale. These first guesses weigh as much as a few observations."""

    task: float = 9.0
    topic: float = 0.5
    general: float = 0.08
    local: float = 0.6
    domain: float = 0.1
    whole: float = 0.45


class Posterior:
    """A multivariate normal approximation to the model's posterior. Tasks, hunks and prompts go by number.

    The parameters, `theta`, are in this order: one for each domain, each topic and each task, the average hunk's
    general and local effects, the cost of size, and then each hunk's own effects.
    """

    def __init__(self, domains: Sequence[int], topics: Array) -> None:
        """`domains` gives each task's domain, numbered from 0. `topics` has a row for each task."""
        self.domains = np.array(domains)
        self.spread = Variances()
        self.tasks = len(domains)
        self._domain_count = max(domains) + 1
        self._kinds = 2  # of effect, for each hunk: general, local and, if there are several domains, one in each
        if self._domain_count > 1:
            self._kinds += self._domain_count
        self._traits = np.column_stack([np.eye(self._domain_count)[self.domains], topics])  # by task
        self._first_task = self._traits.shape[1]
        self._first_shared = self._first_task + self.tasks  # the first column that depends on the prompt
        self._first_hunk = self._first_shared + len(_SHARED_VARIANCES)  # the first hunk's first column
        self.basis = np.zeros((0, self.tasks, self._kinds))  # by hunk and task, how far each kind of effect applies
        self.mixes = np.zeros((0, 0))  # for each prompt, 1 for each hunk whose effect it has
        self._sizes = np.zeros(0)
        self._results = np.zeros((0, 6))  # prompt, task, score, offset, and the site's precision and shift
        self._dispersion = np.ones(self._domain_count)
        self._seen = 0  # results in all
        self._fitted_at = 0  # how many there were at the last refit
        self._headroom = 0.4  # the baseline's failure rate, as last estimated
        self.mean = self._prior_mean()
        self._covariance = np.asfortranarray(np.diag(self._prior()))
        # Whole-prompt effects are integrated out: given the rest, each is normal with this precision and mean.
        self._precision: Array = np.zeros(0)
        self._shift: Array = np.zeros(0)
        self._coupling: Array = np.zeros((0, self._first_hunk))

    def add_hunk(self, reach: Array) -> None:
        """Add a hunk's parameters, at their prior. `reach` is how much it resembles each task."""
        local = reach - _BORROWED * reach.mean()
        basis = np.column_stack([np.ones(self.tasks), local, np.eye(self._domain_count)[self.domains]])
        self.basis = np.concatenate([self.basis, basis[None, :, : self._kinds]])
        self.mixes = np.pad(self.mixes, ((0, 0), (0, 1)))
        self._coupling = np.pad(self._coupling, ((0, 0), (0, self._kinds)))
        self.mean = np.append(self.mean, np.zeros(self._kinds))
        known = len(self._covariance)
        old = self._covariance
        self._covariance = np.zeros((len(self.mean), len(self.mean)), order="F")
        self._covariance[:known, :known] = old
        self._covariance[known:, known:] = np.diag(self._prior()[known:])

    def add_prompt(self, mix: Array, size: int) -> int:
        """Add a prompt of `size` hunks, and return its number."""
        self.mixes = _with_row(self.mixes, mix)
        self._sizes = np.append(self._sizes, size)
        self._precision = np.append(self._precision, 1 / self.spread.whole)
        self._shift = np.append(self._shift, 0.0)
        self._coupling = _with_row(self._coupling, 0.0)
        return len(self._sizes) - 1

    def observe(self, prompt: int, tasks: Sequence[int], scores: Sequence[float], offsets: Sequence[float]) -> None:
        """Take in a prompt's results one by one, each as a rank-one update, and refit if that is due.

        `offsets` is what each result is known to owe to something that the model leaves out, in logits.
        """
        added = []
        rows = self._rows(np.full(len(tasks), prompt), np.array(tasks))
        for task, score, offset, row in zip(tasks, scores, offsets, rows, strict=True):
            whole_variance = 1 / self._precision[prompt]
            effective = row - self._coupling[prompt] * whole_variance
            pull = self._covariance @ effective
            mean = effective @ self.mean + self._shift[prompt] * whole_variance
            variance = effective @ pull + whole_variance
            (precision,), (shift,) = self._sites(
                np.array([mean + offset]), np.array([variance]), np.array([score]), np.array([task])
            )
            shift -= precision * offset
            self.mean = self.mean + pull * (shift - precision * mean) / (1 + precision * variance)
            self._covariance = dger(
                -precision / (1 + precision * variance), pull, pull, a=self._covariance, overwrite_a=True
            )
            self._precision[prompt] += precision
            self._shift[prompt] += shift
            self._coupling[prompt] += precision * row
            added.append([prompt, task, score, offset, precision, shift])
        self._results = np.vstack([self._results, *added])
        self._seen += len(added)
        if self._seen - self._fitted_at >= np.clip(REFIT_GROWTH * self._fitted_at, REFIT_LEAST, REFIT_MOST):
            self.refit()

    def retire(self, hunks: Sequence[int]) -> None:
        """Take these hunks out of the model. What they are thought to have done to past results stays as an offset."""
        prompts, tasks = self._results[:, :2].T.astype(int)
        offsets = np.einsum("nh,hn->n", self.mixes[prompts][:, hunks], self.effects()[hunks][:, tasks])
        self._results[:, 3] += offsets
        self._results[:, 5] -= self._results[:, 4] * offsets
        self.basis = np.delete(self.basis, hunks, 0)
        self.mixes = np.delete(self.mixes, hunks, 1)
        self.refit()

    def forget_prompts(self, keep: Sequence[int]) -> list[int]:
        """Drop every other prompt that has no result left. Returns the old numbers of the rest, in their new order."""
        prompts = self._results[:, 0].astype(int)
        rest = np.union1d(prompts, keep)
        self._results[:, 0] = np.searchsorted(rest, prompts)
        self.mixes = self.mixes[rest]
        self._sizes = self._sizes[rest]
        self._coupling = self._coupling[rest]
        self._precision = self._precision[rest]
        self._shift = self._shift[rest]
        return [int(number) for number in rest]

    def refit(self) -> None:
        """Update every site in one parallel sweep of expectation propagation, and learn the variances again."""
        self._results = self._results[-MAX_RESULTS:]
        self._fitted_at = self._seen
        prompts, tasks = self._results[:, :2].T.astype(int)
        scores, offsets, precisions, shifts = self._results[:, 2:].T  # views, so the sites are updated in place
        rows = self._rows(prompts, tasks)
        no_hunks = np.zeros(len(self.basis))
        self._headroom = 1 - float(np.mean(chance(self.logits(no_hunks, 0, prompt=0), self.doubts(no_hunks)[0])))
        self._solve(rows, prompts, rounds=2 if self._seen < 1000 else 1)  # the variances move most early on
        whole_variances = 1 / self._precision[prompts]
        effective = (rows - self._coupling[prompts] * whole_variances[:, None]).astype(np.float32)
        means = effective @ self.mean + self._shift[prompts] * whole_variances
        variances = np.einsum("ij,ij->i", effective @ self._covariance.astype(np.float32), effective) + whole_variances
        # The cavity distribution is each result's prediction from all the others.
        cavity_variances = 1 / np.maximum(1 / variances - precisions, 0.01)
        cavity_means = cavity_variances * (means / variances - shifts) + offsets
        self._learn_dispersion(scores, expit(means + offsets), variances * precisions, tasks)
        new_precisions, new_shifts = self._sites(cavity_means, cavity_variances, scores, tasks)
        # The update is damped, since all the sites move at once.
        precisions += 0.7 * (new_precisions - precisions)
        shifts += 0.7 * (new_shifts - new_precisions * offsets - shifts)
        self._solve(rows, prompts, rounds=2)

    def effects(self, theta: Array | None = None) -> Array:
        """Each hunk's effect on each task."""
        result: Array = (self.basis @ self._hunk_coefficients(self.mean if theta is None else theta)[:, :, None])[
            :, :, 0
        ]
        return result

    def logits(self, mix: Array, size: int, prompt: int | None = None, theta: Array | None = None) -> Array:
        """A mix's logit on each task. A prompt that has been run also has its effect as a whole."""
        theta = self.mean if theta is None else theta
        whole = 0.0
        if prompt is not None:
            whole = (self._shift[prompt] - self._coupling[prompt] @ theta) / self._precision[prompt]
        base = self._traits @ theta[: self._first_task] + theta[self._first_task : self._first_shared]
        result: Array = base + self._total(mix, theta) + theta[self._first_hunk - 1] * _pairs(size) + whole
        return result

    def doubts(self, mix: Array) -> tuple[Array, Array]:
        """For each task, roughly: the variance of its own effect, and of these hunks' local effects on it."""
        variances = self._covariance.diagonal()
        present = np.flatnonzero(mix)
        local = variances[self._first_hunk + 1 :: self._kinds][present] @ self.basis[present, :, 1] ** 2
        return variances[self._first_task : self._first_shared], local

    def hunk_loadings(self, weights: Array) -> Array:
        """A row for each hunk. Times the parameters, it gives the hunk's effect averaged over tasks by `weights`."""
        averages = weights @ self.basis
        count = len(self.basis)
        loadings = np.zeros((count, len(self.mean)))
        loadings[:, self._first_shared : self._first_shared + 2] = averages[:, :2]
        columns = self._first_hunk + np.arange(count * self._kinds).reshape(count, self._kinds)
        loadings[np.arange(count)[:, None], columns] = averages
        return loadings

    def variances(self, loadings: Array) -> Array:
        """The posterior variance of each row times the parameters, for rows that load on no task."""
        part = loadings[:, self._first_shared :]
        result: Array = np.einsum("ij,ij->i", part @ self._covariance[self._first_shared :, self._first_shared :], part)
        return np.maximum(result, 1e-12)

    def crowding(self) -> tuple[float, float]:
        """The mean and standard deviation of what one more pair of hunks adds."""
        column = self._first_hunk - 1
        return self.mean[column] / _SIZE_SCALE, np.sqrt(self._covariance[column, column]) / _SIZE_SCALE

    def prompt_values(self, hunk_values: Array) -> tuple[Array, Array]:
        """For each prompt: its expected value, and the variance of its effect as a whole."""
        wholes = (self._shift - self._coupling @ self.mean) / self._precision
        return self.mixes @ hunk_values + self.mean[self._first_hunk - 1] * _pairs(
            self._sizes
        ) + wholes, 1 / self._precision

    def contrasts(self, loadings: Array, mixes: Array, sizes: Array, prompts: Sequence[int | None]) -> Array:
        """The variance of each prompt's value minus the first one's, apart from their own effects as wholes."""
        rows = mixes @ loadings
        rows[:, self._first_hunk - 1] = _pairs(sizes)
        for row, prompt in zip(rows, prompts, strict=True):
            if prompt is not None:
                row -= self._coupling[prompt] / self._precision[prompt]
        rows -= rows[0].copy()
        result: Array = np.einsum("ij,ij->i", rows @ self._covariance, rows)
        return np.maximum(result, 0.0)

    def draws(self, count: int) -> Array:
        """Samples of the parameters from the posterior, the same ones each time."""
        root = linalg.cholesky(self._covariance + 1e-9 * np.eye(len(self.mean)))
        result: Array = self.mean + np.random.default_rng(0).standard_normal((count, len(self.mean))) @ root
        return result

    def draw_whole(self, prompt: int | None, theta: Array, rng: np.random.Generator) -> float:
        """A sample of a prompt's effect as a whole, given `theta`. For a prompt never run, it is from the prior."""
        if prompt is None:
            return rng.normal(0, np.sqrt(self.spread.whole))
        precision = self._precision[prompt]
        return float(rng.normal((self._shift[prompt] - self._coupling[prompt] @ theta) / precision, precision**-0.5))

    def _total(self, mix: Array, theta: Array) -> Array:
        """The summed effect of the mix's hunks on each task."""
        present = np.flatnonzero(mix)
        result: Array = np.einsum("htk,hk->t", self.basis[present], self._hunk_coefficients(theta)[present])
        return result

    def _hunk_coefficients(self, theta: Array) -> Array:
        """For each hunk and kind of effect: the hunk's own parameter, plus the average hunk's."""
        coefficients = theta[self._first_hunk :].reshape(-1, self._kinds).copy()
        coefficients[:, :2] += theta[self._first_shared : self._first_shared + 2]
        return coefficients

    def _prior_mean(self) -> Array:
        """The prior mean of each parameter. It is 0, but for the average hunk's effects."""
        mean = np.zeros(self._first_hunk + len(self.basis) * self._kinds)
        mean[self._first_shared : self._first_hunk] = _SHARED_MEANS * (
            min(_MOST_HEADROOM, self._headroom) - _BREAK_EVEN
        )
        return mean

    def _prior(self) -> Array:
        """The prior variance of each parameter."""
        spread = self.spread
        hunks = np.full((len(self.basis), self._kinds), spread.domain)
        hunks[:, 0] = spread.general
        hunks[:, 1] = spread.local
        traits = np.full(self._first_task, spread.topic)
        traits[: self._domain_count] = 9.0
        return np.concatenate([traits, np.full(self.tasks, spread.task), _SHARED_VARIANCES, hunks.ravel()])

    def _rows(self, prompts: NDArray[np.int64], tasks: NDArray[np.int64]) -> Array:
        """The design matrix: a row for each of these results, and a column for each parameter."""
        count = len(tasks)
        hunks = self.mixes[prompts][:, :, None] * self.basis[:, tasks].transpose(1, 0, 2)
        rows = np.zeros((count, self._first_hunk + len(self.basis) * self._kinds))
        rows[:, : self._first_task] = self._traits[tasks]
        rows[np.arange(count), self._first_task + tasks] = 1
        rows[:, self._first_shared : self._first_shared + 2] = hunks[:, :, :2].sum(axis=1)
        rows[:, self._first_hunk - 1] = _pairs(self._sizes[prompts])
        rows[:, self._first_hunk :] = hunks.reshape(count, -1)
        return rows

    def _sites(self, means: Array, variances: Array, scores: Array, tasks: NDArray[np.int64]) -> tuple[Array, Array]:
        """The precision and shift of the normal factor that moves each prediction as its result does.

        They come from moment matching, by quadrature on a grid. A graded score is a share of a success.
        """
        points = means[:, None] + np.sqrt(variances)[:, None] * _GRID
        dispersions = self._dispersion[self.domains[tasks]][:, None]
        fit = (scores[:, None] * points - np.logaddexp(0, points)) / dispersions - _GRID**2 / 2
        weights = np.exp(fit - fit.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        mean = (weights * points).sum(axis=1)
        variance = np.clip((weights * (points - mean[:, None]) ** 2).sum(axis=1), variances / 200, variances * 0.9999)
        return 1 / variance - 1 / variances, mean / variance - means / variances

    def _solve(self, rows: Array, prompts: NDArray[np.int64], rounds: int) -> None:
        """The posterior given the sites. Between rounds, the variances are learned from it."""
        precisions = self._results[:, 4]
        shifts = self._results[:, 5]
        count = len(self._sizes)
        columns = np.flatnonzero(rows.any(axis=0))  # the rest are at their prior, and would only slow the inverse
        weighted = rows[:, columns] * np.sqrt(precisions)[:, None]
        gram = weighted.T @ weighted
        pull = shifts @ rows
        self._coupling = csr_array((precisions, (prompts, np.arange(len(prompts)))), (count, len(prompts))) @ rows
        self._shift = np.bincount(prompts, shifts, count).astype(float)
        site_precision = np.bincount(prompts, precisions, count).astype(float)
        was_run = site_precision > 0
        for remaining in reversed(range(rounds)):
            prior = self._prior()
            self._precision = site_precision + 1 / self.spread.whole
            scaled = self._coupling[was_run][:, columns] / np.sqrt(self._precision[was_run])[:, None]
            self._covariance = np.asfortranarray(np.diag(prior))  # in this order, `dger` can update it in place
            self._covariance[np.ix_(columns, columns)] = _inverse(
                gram - scaled.T @ scaled + np.diag(1 / prior[columns])
            )
            from_wholes = (self._shift / self._precision) @ self._coupling
            self.mean = self._covariance @ (pull + self._prior_mean() / prior - from_wholes)
            if remaining:
                self._learn_spread(prior, was_run)

    def _learn_spread(self, prior: Array, was_run: NDArray[np.bool_]) -> None:
        """Learn the variances by MacKay's evidence update: squared effects over how many the results pin down."""
        spread = self.spread
        guess = Variances()
        variances = self._covariance.diagonal()
        pinned = 1 - variances / prior

        def learned(means: Array, shares: Array, first_guess: float, weight: float = 2.0) -> float:
            return float((np.sum(means**2) + weight * first_guess) / (np.sum(np.maximum(shares, 0)) + weight))

        topics = slice(self._domain_count, self._first_task)
        spread.topic = learned(self.mean[topics], pinned[topics], guess.topic)
        tasks = slice(self._first_task, self._first_shared)
        spread.task = min(60.0, learned(self.mean[tasks], pinned[tasks], guess.task, 5.0))
        # Precise scores can show effects far smaller than those guessed for passes and failures.
        guess = Variances(*(variance * self._dispersion.max() for variance in astuple(guess)))
        coupling = self._coupling[was_run] / self._precision[was_run][:, None]
        wholes = self._shift[was_run] / self._precision[was_run] - coupling @ self.mean
        doubt = 1 / self._precision[was_run] + np.einsum("ij,ij->i", coupling @ self._covariance, coupling)
        spread.whole = learned(wholes, 1 - doubt / spread.whole, guess.whole)
        if not len(self.basis):
            return
        means = self.mean[self._first_hunk :].reshape(-1, self._kinds)
        shares = pinned[self._first_hunk :].reshape(-1, self._kinds)
        spread.general = learned(means[:, 0], shares[:, 0], guess.general)
        spread.local = learned(means[:, 1], shares[:, 1], guess.local)
        spread.domain = learned(means[:, 2:], shares[:, 2:], guess.domain)

    def _learn_dispersion(self, scores: Array, fitted: Array, leverage: Array, tasks: NDArray[np.int64]) -> None:
        """Learn each domain's dispersion, as in a quasi-binomial model.

        Graded scores may be far less noisy than passes and failures are, and then each says more.
        """
        for domain in range(self._domain_count):
            in_domain = self.domains[tasks] == domain
            if np.any((scores[in_domain] > 0) & (scores[in_domain] < 1)):
                expected = np.sum(fitted[in_domain] * (1 - fitted[in_domain]) * np.clip(1 - leverage[in_domain], 0, 1))
                self._dispersion[domain] = np.clip(
                    (np.sum((scores[in_domain] - fitted[in_domain]) ** 2) + 0.02) / (expected + 0.02), 0.002, 1
                )


def _with_row(matrix: Array, row: Array | float) -> Array:
    """The matrix with one more row. It is the top of a larger one, so that most calls copy nothing."""
    count = len(matrix)
    room = matrix.base
    if not (isinstance(room, np.ndarray) and room.shape[1:] == matrix.shape[1:] and len(room) > count):
        room = np.concatenate([matrix, np.empty((32, matrix.shape[1]))])
    room[count] = row
    return room[: count + 1]


def _inverse(matrix: Array) -> Array:
    """The inverse of a positive definite matrix."""
    lower = lapack.dpotri(linalg.cholesky(matrix, lower=True, check_finite=False), lower=True, overwrite_c=True)[0]
    inverse: Array = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def _pairs(sizes: Array | int) -> Array:
    """How many pairs of hunks a prompt of each size has, in units of `_SIZE_SCALE`."""
    return np.asarray(sizes * (sizes - 1) / 2 / _SIZE_SCALE)
