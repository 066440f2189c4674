"""What the readings say about the true response: an even mixture of K Gaussian processes.

Scales: u is standard and shared by all K; *latent* is each member's own, where its prior has
unit scale. A *bar* is a value of u to be met.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from discovery_lab import kernels, priors
from discovery_lab.gaussian import Conditioned, tensor
from discovery_lab.model import fit_readings
from discovery_lab.readings import Readings
from discovery_lab.warping import unwarp, warp

NODES, NODE_WEIGHTS = (-(3**0.5), 0.0, 3**0.5), (1 / 6, 2 / 3, 1 / 6)  # Gauss-Hermite


class Forecast(NamedTuple):
    """For each of m candidates, on the scale of u."""

    mean: np.ndarray
    sd: np.ndarray
    log_chance: np.ndarray  # of meeting the bar


class Joint(NamedTuple):
    """Latent signals of m experiments, then the error that the next plate's readings share."""

    mean: Tensor  # [K, m + 1]
    covariance: Tensor  # [K, m + 1, m + 1]
    noise: Tensor  # [K, m] variance of each reading's own noise

    def expecting(self, which: Tensor) -> "Joint":
        """As if these experiments had been run, and had read just as predicted."""
        cross = self.covariance[:, which] + self.covariance[:, -1:]  # [K, p, m + 1]
        readings = (
            cross[:, :, which] + cross[:, :, -1:] + (self.noise[:, which] + 1e-7).diag_embed()
        )
        given = Conditioned(readings, torch.zeros_like(self.noise[:, which]))
        return self._replace(covariance=given.joint(cross, self.covariance)[1])

    def keep(self, which: Tensor) -> "Joint":
        both = torch.cat([which, which.new_tensor([-1])])
        return Joint(
            self.mean[:, both], self.covariance[:, both[:, None], both], self.noise[:, which]
        )

    @property
    def variance(self) -> Tensor:
        return self.covariance.diagonal(dim1=1, dim2=2)[:, :-1].clamp_min(1e-12)

    @property
    def reading_variance(self) -> Tensor:
        shared = 2 * self.covariance[:, -1, :-1] + self.covariance[:, -1, -1:]
        return (self.variance + shared).clamp_min(0) + self.noise


class Belief:
    def __init__(self, readings: Readings, is_category: np.ndarray, types: int, seed: int) -> None:
        self.readings, self.is_category = readings, torch.tensor(is_category)
        self.x, self.kind = tensor(readings.runs.x), torch.tensor(readings.runs.kind)
        self.fit = fit_readings(readings, self.is_category, types, np.random.default_rng([seed, 0]))
        self.hyper, self.given = self.fit.hyper, self.fit.given
        # Each member takes one quantile of the overall scale's posterior (Wilson-Hilferty).
        count, freedom = len(self.hyper.power), self.fit.freedom
        z = torch.special.ndtri((tensor(range(count)) + 0.5) / count)
        chi = freedom * (1 - 2 / (9 * freedom) + z * (2 / (9 * freedom)) ** 0.5).clamp_min(0.3) ** 3
        self.scale = (self.fit.misfit / chi).sqrt()[:, None]  # [K, 1]

    def to_latent(self, u: Tensor | float) -> Tensor:
        """[K, m] from [m], or [K, 1] from one value."""
        g = warp(torch.as_tensor(u, dtype=torch.float64), self.hyper.power[:, None])
        return (g - self.fit.centre) / (self.fit.spread * self.scale)

    def _warped(self, latent: Tensor) -> Tensor:
        return self.fit.centre + self.fit.spread * self.scale * latent

    def to_standard(self, latent: Tensor) -> Tensor:
        return unwarp(self._warped(latent), self.hyper.power[:, None])

    def _cross(self, x: Tensor, kind: Tensor) -> Tensor:
        surface = kernels.surface_between(self.hyper, self.x, x, self.is_category)
        return kernels.signal(self.hyper, surface, self.kind, kind)

    def _marginals(self, x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Latent mean and deviation [K, some] of the truth, a block of candidates at a time."""
        step = max(256, kernels.CHUNK // (len(self.scale) * max(len(self.x), 8)))
        for block in x.split(16 * step):
            prior = kernels.truth_variance(self.hyper, block).split(step, 1)
            crosses = (self._cross(part, self.kind.new_zeros(1)) for part in block.split(step))
            means, variances = zip(*map(self.given.marginals, crosses, prior), strict=True)
            yield torch.cat(means, 1) / self.scale, torch.cat(variances, 1).sqrt()

    def _moments(self, mean: Tensor, sd: Tensor) -> tuple[Tensor, Tensor]:
        """The mixture's mean and deviation on the scale of u."""
        points = self.to_standard(torch.cat([mean + node * sd for node in NODES], 1))
        points, weights = points.unflatten(1, (3, mean.shape[1])), tensor(NODE_WEIGHTS)
        centre = weights @ points.mean(0)
        return centre, (weights @ (points - centre).square().mean(0)).sqrt()

    def forecast(self, x: np.ndarray, bar: float) -> Forecast:
        blocks, latent_bar = [], self.to_latent(bar)
        for mean, sd in self._marginals(tensor(x)):
            chance = torch.special.ndtr((mean - latent_bar) / sd).mean(0)
            far = torch.special.log_ndtr(
                ((mean - latent_bar) / sd).amax(0)
            )  # where that underflows
            log_chance = torch.where(chance > 1e-12, chance.log(), far.clamp_max(-27.6))
            blocks.append(torch.stack([*self._moments(mean, sd), log_chance]))
        return Forecast(*torch.cat(blocks, 1).numpy())

    def joint(self, x: np.ndarray, kinds: np.ndarray) -> Joint:
        points, kind, when = tensor(x), torch.tensor(kinds), self.readings.when
        hyper = self.hyper
        prior = kernels.surface_between(hyper, points, points, self.is_category)
        prior = torch.nn.functional.pad(kernels.signal(hyper, prior, kind, kind), (0, 1, 0, 1))

        # The next plate is a new batch, run today on the instrument that was used last.
        batch = -1 if (when.batch < 0).all() else int(when.batch.max()) + 1
        instrument = when.instrument[when.time.argmax()] if len(when.time) else -1
        upcoming = kernels.Circumstances(*map(tensor, ([batch], [int(instrument)], [1])))
        prior[:, -1:, -1:] = kernels.shared_error(hyper, kernels.error_patterns(upcoming, upcoming))
        shared = kernels.shared_error(self.hyper, kernels.error_patterns(when, upcoming))
        cross = torch.cat([self._cross(points, kind), shared], 2)

        mean, covariance = self.given.joint(cross, prior)
        mean = mean / self.scale
        stretch = self.fit.noise_stretch(self._warped(mean[:, :-1]))
        noise = kernels.own_noise(self.hyper, kind, tensor([1])) * stretch.square()
        return Joint(mean, covariance, noise)

    def reliability(self) -> np.ndarray:
        """[K, T] correlation of each type's readings with the truth, across the library."""
        hyper = self.hyper
        return (hyper.loading / hyper.loading.hypot(hyper.distortion).hypot(hyper.noise)).numpy()

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each reading's mean and deviation as predicted from the others, on the scale of u."""
        residual, variance = self.given.left_out()
        mean = self.to_latent(tensor(self.readings.u)) - residual / self.scale
        centre, sd = self._moments(mean, variance.sqrt())
        return centre.numpy(), sd.numpy()

    def slip_chances(self) -> Tensor:
        """For each reading, the chance that it is a gross error, given the others."""
        residual, variance = self.given.left_out()
        square, freedom = residual.square() / variance, max(self.fit.freedom - 1, 1)
        rest = (self.fit.misfit[:, None] - square).clamp_min(1e-9)
        student = torch.distributions.StudentT(
            tensor(freedom), 0.0, (variance * rest / freedom).sqrt(), validate_args=False
        )
        # The mean of 1 / density under the full posterior is 1 / the left-out density.
        surprise = (-student.log_prob(residual) - self.fit.log_slopes).exp().mean(0)
        odds = priors.SLIP_RATE * priors.SLIP_DENSITY * surprise
        return torch.where(torch.tensor(self.readings.capped), 1, 1 - 1 / (1 + odds))

    def confidence(self, best_readings: np.ndarray, bar: float) -> np.ndarray:
        """The chance that the truth meets the bar at each of these readings' conditions.

        Each is its candidate's best reading, and counts only as far as it is no slip.
        """
        which, latent_bar = torch.tensor(best_readings), self.to_latent(bar)
        cross = self._cross(self.x[which], self.kind.new_zeros(1))
        mean, variance = self.given.marginals(
            cross, kernels.truth_variance(self.hyper, self.x[which])
        )
        pull = self.given.influence(cross)[:, which, torch.arange(len(which))]
        residual, unexplained = (part[:, which] for part in self.given.left_out())
        with_it, without = (
            torch.special.ndtr((m / self.scale - latent_bar) / v.sqrt()).mean(0)
            for m, v in [
                (mean, variance),
                (mean - pull * residual, variance + pull**2 * unexplained),
            ]
        )
        return torch.lerp(
            with_it, torch.minimum(with_it, without), self.slip_chances()[which]
        ).numpy()

    def shared_errors(self, patterns: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Mean and deviation, on the scale of u, of the errors picked out by `patterns`.

        They are `kernels.error_patterns` between the readings, with the unwanted ones zeroed.
        """
        prior = kernels.shared_error(self.hyper, patterns)
        mean, variance = self.given.marginals(prior, prior.diagonal(dim1=1, dim2=2))
        to_u = (-self.fit.log_slopes).exp()
        mean, variance = mean * to_u, variance * (to_u * self.scale).square()
        return mean.mean(0).numpy(), (variance.mean(0) + mean.var(0)).sqrt().numpy()
