"""Greedy, UCB and Thompson sampling in one dimension, where the model is exactly right.

Each objective is drawn from the very prior that the policies use, so what is left of the regret
is the policy's own doing. All trials advance together, as the leading axis of every tensor.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from discovery_lab import figures
from discovery_lab.gaussian import Conditioned, cholesky, tensor, threads_for
from discovery_lab.policies import upper_bound

POINTS, LENGTH, SIGNAL, NOISE, BETA = 200, 0.2, 0.01, 1e-4, 1.96
POLICIES = ("greedy", "ucb", "thompson")
GRID = torch.linspace(-1, 1, POINTS, dtype=torch.float64)


@cache
def basis() -> Tensor:
    """[points, R] such that f = basis @ w, w standard normal, has the squared-exponential prior.

    Only about 30 directions rise above rounding error, so the belief is a small Gaussian over w.
    """
    sizes, directions = torch.linalg.eigh(torch.exp(-(((GRID[:, None] - GRID) / LENGTH) ** 2) / 2))
    return SIGNAL * (directions * sizes.abs().sqrt())[:, sizes > 1e-12 * sizes.max()]


class Posterior(NamedTuple):
    weights: Tensor  # [trials, R] mean of w
    covariance: Tensor  # [trials, R, R]
    variance: Tensor  # [trials, points] of f

    @classmethod
    def prior(cls, trials: int) -> "Posterior":
        identity = torch.eye(basis().shape[1], dtype=torch.float64).expand(trials, -1, -1)
        return cls(0 * identity[:, 0], identity, basis().square().sum(1).expand(trials, -1))

    def given(self, points: Tensor, readings: Tensor) -> "Posterior":
        """After one more reading in each trial."""
        probe = basis()[points].unsqueeze(1)  # [trials, 1, R]
        cross = probe @ self.covariance
        surprise = readings[:, None] - (probe * self.weights[:, None]).sum(2)
        reading = Conditioned((cross * probe).sum(2, keepdim=True) + NOISE**2, surprise)
        shift, covariance = reading.joint(cross, self.covariance)
        explained = (reading.whiten(cross)[:, 0] @ basis().T).square_()
        return Posterior(
            self.weights + shift, covariance, (self.variance - explained).clamp_min_(0)
        )


def choose(policy: str, posterior: Posterior, rng: np.random.Generator) -> Tensor:
    weights = posterior.weights
    if policy == "thompson":
        normals = tensor(rng.standard_normal((*weights.shape, 1)))
        weights = weights + (cholesky(posterior.covariance) @ normals)[..., 0]
    score = weights @ basis().T
    if policy == "ucb":
        score = upper_bound(score, posterior.variance.sqrt(), BETA)
    return torch.from_numpy(score.numpy().argmax(1))


@threads_for(large=False)
def run_trials(policy: str, trials: int, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each step's regret [trials, steps], and whether the last choice was on another hill."""
    world, dice = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    truth = tensor(world.standard_normal((trials, basis().shape[1]))) @ basis().T
    points, every = torch.tensor(world.integers(POINTS, size=trials)), torch.arange(trials)
    posterior, values = Posterior.prior(trials), [truth[every, points]]
    for noise in NOISE * tensor(world.standard_normal((steps - 1, trials))):
        posterior = posterior.given(points, values[-1] + noise)
        points = choose(policy, posterior, dice)
        values.append(truth[every, points])
    top, best = truth.max(1)
    valleys = (truth.diff().sign().diff() > 0).cumsum(1)
    hill = torch.cat([0 * valleys[:, :1], valleys, valleys[:, -1:]], 1)
    elsewhere = hill[every, points] != hill[every, best]
    return (top[:, None] - torch.stack(values, 1)).numpy(), elsewhere.numpy()


def explain(policy: str, regret: np.ndarray, elsewhere: np.ndarray) -> str:
    final = regret[:, -1]
    mean = figures.interval(final)
    verdict = (
        "reaches zero, to within the noise"
        if mean.high < NOISE
        else ("does not reach zero" if mean.low > NOISE else "is not clearly at zero")
    )
    habit = {
        "greedy": "It puts no value on uncertainty, so it stops at the first point that looks "
        "best.",
        "ucb": f"It leaves a hill unvisited only if {BETA} deviations of optimism cannot favour "
        "it.",
        "thompson": "It keeps trying every point that could still be the best, as often as it "
        "could.",
    }[policy]
    return (
        f"- **{policy} {verdict}**: {mean.text('.1e')} at the last step. {habit} "
        f"{np.mean(final < NOISE):.0%} of trials end within the noise of the optimum. "
        f"{elsewhere.mean():.0%} end on another hill, and they hold "
        f"{final[elsewhere].sum() / (final.sum() or 1):.0%} of the regret."
    )


def study(trials: int, steps: int, seed: int) -> tuple[str, Figure]:
    runs = {policy: run_trials(policy, trials, steps, seed) for policy in POLICIES}
    figure, (axis,) = figures.panels(
        1, f"Mean regret of each step's choice over {trials} trials, with 95% intervals"
    )
    for policy, (regret, _) in runs.items():
        mean, low, high = zip(*map(figures.interval, regret.T), strict=True)
        colour, x = figures.POLICY_COLOURS[policy], range(1, steps + 1)
        axis.plot(x, mean, color=colour, label=policy)
        axis.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    axis.axhline(NOISE, color=figures.GREY, ls=":", label="noise of one reading")
    axis.set_yscale("symlog", linthresh=NOISE / 10)
    axis.set(xlabel="step", ylabel="regret (logarithmic above 1e-5)", ylim=(0, None))
    axis.legend(loc="lower left")
    setup = (
        f"Each of {trials} trials draws its objective from a Gaussian process on [-1, 1] (length "
        f"{LENGTH}, deviation {SIGNAL}, {POINTS} points) and takes {steps} readings with noise "
        f"{NOISE:g}. The policies know the kernel, and meet the same objectives, starts and noise. "
        "Brackets are 95% intervals of the mean regret."
    )
    verdicts = "\n".join(explain(policy, *run) for policy, run in runs.items())
    return f"# Regret with a known kernel\n\n{verdicts}\n\n{setup}", figure
