"""Balance a pole by searching over a small network's weights, with no gradients.

Both optimisers keep a Gaussian over the weights, try a population drawn from it, and move it
towards the best. The classroom update is the cross-entropy method; CMA-ES also adapts its step.
"""

import itertools
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import cmaes
import gymnasium
import numpy as np
from matplotlib.figure import Figure

from discovery_lab import figures
from discovery_lab.parallel import run_jobs

FULL_SCORE, CHECK_EPISODES, FINAL_EPISODES = 200, 10, 100


class Search(NamedTuple):
    hidden: int = 10
    iterations: int = 200
    deviation: float = 10.0


class Run(NamedTuple):
    best: list[float]  # reward in the population, by iteration
    average: list[float]
    solved: bool  # the mean's policy scored in full over CHECK_EPISODES
    final: float  # its mean reward over fresh episodes


def rewards(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One episode for each row of weights, of a 4 -> hidden (tanh) -> 2 network."""
    count, hidden = len(weights), (weights.shape[1] - 2) // 7
    w1, b1, w2, b2 = np.split(weights, [4 * hidden, 5 * hidden, 7 * hidden], axis=1)
    w1, w2 = w1.reshape(count, 4, hidden), w2.reshape(count, hidden, 2)
    with warnings.catch_warnings(action="ignore"):  # that version 0 has a successor
        carts = gymnasium.make_vec("CartPole-v0", count, vectorization_mode="vector_entry_point")
    state, _ = carts.reset(seed=int(rng.integers(2**31)))
    total, running = np.zeros(count), np.ones(count, dtype=bool)
    while running.any():
        activity = np.tanh(np.einsum("ni,nih->nh", state, w1) + b1)
        state, reward, fell, timed_out, _ = carts.step(
            (np.einsum("nh,nho->no", activity, w2) + b2).argmax(1)
        )
        total += reward * running  # a finished episode restarts by itself, and must not count
        running &= ~(fell | timed_out)
    return total


class CrossEntropy:
    """The mean and covariance of the best quarter, plus 0.25 I."""

    def __init__(
        self, size: int, deviation: float, population: int, rng: np.random.Generator
    ) -> None:
        self.mean, self.covariance = np.zeros(size), deviation**2 * np.eye(size)
        self.population, self.rng = population, rng

    def ask(self) -> np.ndarray:
        return self.rng.multivariate_normal(
            self.mean, self.covariance, self.population, method="cholesky"
        )

    def tell(self, weights: np.ndarray, scores: np.ndarray) -> None:
        elite = weights[np.argsort(-scores, kind="stable")[: self.population // 4]]
        self.mean, self.covariance = elite.mean(0), np.cov(elite.T) + 0.25 * np.eye(len(self.mean))


class CmaEs:
    def __init__(
        self, size: int, deviation: float, population: int, rng: np.random.Generator
    ) -> None:
        seed = int(rng.integers(2**31))
        self.inner = cmaes.CMA(np.zeros(size), deviation, seed=seed, population_size=population)

    @property
    def mean(self) -> np.ndarray:
        return self.inner.mean

    def ask(self) -> np.ndarray:
        return np.array([self.inner.ask() for _ in range(self.inner.population_size)])

    def tell(self, weights: np.ndarray, scores: np.ndarray) -> None:
        self.inner.tell(list(zip(weights, -scores, strict=True)))


OPTIMISERS: dict[str, type[CrossEntropy | CmaEs]] = {"cross-entropy": CrossEntropy, "CMA-ES": CmaEs}


def optimise(search: Search, name: str, population: int, seed: int) -> Run:
    rng = np.random.default_rng(seed)
    optimiser = OPTIMISERS[name](7 * search.hidden + 2, search.deviation, population, rng)
    best, average, solved = list[float](), list[float](), False
    while not solved and len(best) < search.iterations:
        weights = optimiser.ask()
        scores = rewards(weights, rng)
        optimiser.tell(weights, scores)
        best.append(scores.max())
        average.append(scores.mean())
        solved = bool(
            rewards(np.tile(optimiser.mean, (CHECK_EPISODES, 1)), rng).min() == FULL_SCORE
        )
    return Run(
        best, average, solved, rewards(np.tile(optimiser.mean, (FINAL_EPISODES, 1)), rng).mean()
    )


def mean_curve(curves: Sequence[list[float]]) -> np.ndarray:
    """A run that has stopped keeps its last value."""
    length = max(map(len, curves))
    return np.mean([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves], axis=0)


def plot(runs: dict[tuple[str, int], list[Run]], sizes: Sequence[int], seeds: int) -> Figure:
    figure = Figure(figsize=(12, 6.5), dpi=120, layout="constrained")
    figure.suptitle(
        f"CartPole rewards, averaged over {seeds} seeds. A run that has stopped keeps its last "
        "value"
    )
    middle, palette = (
        sizes[len(sizes) // 2],
        (figures.ORANGE, figures.BLUE, figures.GREEN, figures.RED),
    )
    for name, (both, by_iteration, by_cost) in zip(
        OPTIMISERS, figure.subplots(2, 3, sharey=True), strict=True
    ):
        for size, colour in zip(sizes, itertools.cycle(palette), strict=False):
            best = mean_curve([run.best for run in runs[name, size]])
            x = np.arange(1, len(best) + 1)
            by_iteration.plot(x, best, ".-", color=colour, label=f"population {size}")
            by_cost.plot(x * size, best, ".-", color=colour, label=f"population {size}")
            if size == middle:
                both.plot(x, best, ".-", color=colour, label="best")
                both.plot(
                    x,
                    mean_curve([run.average for run in runs[name, size]]),
                    "--",
                    color=colour,
                    label="average",
                )
        both.set(
            title=f"{name}, population {middle}", xlabel="iteration", ylabel="reward", ylim=(0, 210)
        )
        by_iteration.set(title=f"{name}: best reward", xlabel="iteration")
        by_cost.set(title=f"{name}: best reward", xlabel="weight vectors evaluated")
        for axis in (both, by_iteration, by_cost):
            axis.legend(loc="lower right")
            axis.set_xscale("log")
            axis.xaxis.set_major_formatter("{x:g}")
            axis.tick_params(axis="x", which="minor", labelbottom=False)
    return figure


def study(search: Search, sizes: Sequence[int], seeds: int, jobs: int) -> tuple[str, Figure]:
    cases = list(itertools.product(OPTIMISERS, sizes))
    plans = [(search, *case, seed) for case in cases for seed in range(seeds)]
    done = run_jobs(optimise, plans, jobs=jobs, label="Searching")
    runs = {case: done[i * seeds : (i + 1) * seeds] for i, case in enumerate(cases)}
    lines = [
        [
            name,
            size,
            f"{sum(run.solved for run in group)} of {seeds}",
            figures.interval(len(run.best) for run in group).text(".1f"),
            f"{size * np.mean([len(run.best) for run in group]):.0f}",
            ", ".join(f"{run.final:.0f}" for run in group),
        ]
        for (name, size), group in runs.items()
    ]
    header = ["optimiser", "population", f"reached {FULL_SCORE}", "iterations", "weights evaluated"]
    text = (
        f"# CartPole by policy search\n\n**{sum(run.solved for run in done)} of {len(done)} runs "
        f"reached {FULL_SCORE}** within {search.iterations} iterations: the mean's policy kept "
        f"the pole up for all of {CHECK_EPISODES} episodes. That check is small: on "
        f"{FINAL_EPISODES} fresh episodes, {sum(run.final == FULL_SCORE for run in done)} "
        "final policies were perfect, "
        f"and the worst averaged {min(run.final for run in done):.0f}.\n\n"
        f"{figures.table([*header, 'each final policy on fresh episodes'], lines)}\n\n"
        f"The network has {7 * search.hidden + 2} weights, which start at 0 with deviation "
        f"{search.deviation:g}; each evaluation is one episode. The classroom update (the best "
        "quarter's mean and covariance, plus 0.25 I) is the cross-entropy method. CMA-ES is from "
        "the `cmaes` package. Iterations are means with 95% intervals."
    )
    return text, plot(runs, sizes, seeds)
