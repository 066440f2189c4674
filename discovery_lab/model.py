"""The Gaussian process of the warped readings, and the sampling of its hyperparameters.

u is a reading on the standard scale, and g = warp(u) is Gaussian. The overall variance of g is
integrated out, so that every other size is relative to it.
"""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from discovery_lab import kernels, priors
from discovery_lab.gaussian import Conditioned, tensor
from discovery_lab.priors import Hyper
from discovery_lab.readings import Readings
from discovery_lab.sampler import sample_posterior
from discovery_lab.warping import log_slope, warp

SAMPLING_LIMIT = 192  # readings that the hyperparameters are learned from


class Fit:
    """The readings `u` under S draws of the hyperparameters."""

    def __init__(
        self, hyper: Hyper, u: Tensor, kind: Tensor, time: Tensor, surface: Tensor, errors: Tensor
    ) -> None:
        self.hyper, count = hyper, max(len(u), 1)
        g = warp(u, hyper.power[:, None])  # [S, n]
        self.centre = g.sum(1, keepdim=True) / count
        spread = ((g - self.centre).square().sum(1, keepdim=True) / max(count - 1, 1)).sqrt()
        self.spread = torch.where(spread > 1e-9, spread, 1)
        self.log_slopes = log_slope(g, hyper.power[:, None]) - self.spread.log()

        covariance = kernels.signal(hyper, surface, kind, kind)
        if errors[:3].any():
            covariance += kernels.shared_error(hyper, errors)
        noise = kernels.own_noise(hyper, kind, time) * self.noise_stretch(g).square()
        covariance.diagonal(dim1=1, dim2=2).add_(noise + 1e-7)
        self.given = Conditioned(covariance, (g - self.centre) / self.spread)
        self.misfit = self.given.misfit + priors.SCALE_WEIGHT * priors.SCALE_GUESS
        self.freedom = count - 1 + priors.SCALE_WEIGHT

    def noise_stretch(self, g: Tensor) -> Tensor:
        """How much the warp stretches a reading's own noise at g [S, m].

        Shared errors get no such factor: with one, they could explain the readings themselves.
        """
        slope = log_slope(g, self.hyper.power[:, None])
        return torch.exp(self.hyper.evenness[:, None] * slope)

    def log_evidence(self) -> Tensor:
        fit = -self.given.half_log_det - self.freedom / 2 * self.misfit.log()
        return fit + self.log_slopes.sum(1)


def fit_readings(
    readings: Readings, is_category: Tensor, types: int, rng: np.random.Generator
) -> Fit:
    """Draw hyperparameters from their posterior, and condition on every reading under each."""
    x, u, kind = tensor(readings.runs.x), tensor(readings.u), torch.tensor(readings.runs.kind)
    some = _representative(readings, rng)
    pairs, when = kernels.Pairs(x[some], x[some], is_category), readings.when.take(some)
    errors = kernels.error_patterns(when, when)
    step = max(1, 2 * kernels.CHUNK // max(1, len(some) ** 2))

    def log_likelihood(z: np.ndarray) -> np.ndarray:
        parts = []
        for part in tensor(z.clip(-5, 5)).split(step):
            hyper = priors.from_normals(part, is_category, readings.span_days)
            fit = Fit(hyper, u[some], kind[some], when.time, kernels.surface(hyper, pairs), errors)
            parts.append(fit.log_evidence())
        return torch.cat(parts).numpy()

    z = sample_posterior(log_likelihood, priors.dimension(x.shape[1], types), rng)
    # More readings leave the draws more alike, and make each dearer.
    draws = 24 if len(u) <= 128 else 12 if len(u) <= 600 else 4 if len(u) <= 2500 else 2
    hyper = priors.from_normals(tensor(z[:draws].clip(-5, 5)), is_category, readings.span_days)
    if not u.any():  # equal readings, or none, give a warp nothing to bend
        hyper = hyper._replace(power=torch.ones_like(hyper.power))
    surface = kernels.surface_between(hyper, x, x, is_category)
    errors = kernels.error_patterns(readings.when, readings.when)
    return Fit(hyper, u, kind, readings.when.time, surface, errors)


def _representative(readings: Readings, rng: np.random.Generator) -> Tensor:
    """Every reading, or a random set of conditions that keeps replicates and rare types."""
    runs = readings.runs
    if len(runs) <= SAMPLING_LIMIT:
        return torch.arange(len(runs))
    _, condition, counts = np.unique(runs.x, axis=0, return_inverse=True, return_counts=True)
    weight = np.minimum(counts, 3)[condition.ravel()] / np.bincount(runs.kind)[runs.kind]
    turn = rng.exponential(size=len(counts))[condition.ravel()] / weight
    shuffled = rng.permutation(len(runs))
    copy_number = pd.Series(shuffled).groupby(condition.ravel()[shuffled]).cumcount().to_numpy()
    order = np.lexsort([turn[shuffled], copy_number // 3])  # three of each before a fourth of any
    return torch.tensor(shuffled[order[:SAMPLING_LIMIT]])
