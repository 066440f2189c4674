"""Learn a noise-free function on a budget, buying values or directional derivatives.

Everything bought is a *probe*, a f(x) + v . grad f(x), stored as the row (x, a, v). A value has
a = 1 and v = 0; a slope has a = 0. Derivatives are linear, so probes are jointly Gaussian.
Inside, x runs from -1 to 1.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from discovery_lab.errors import InputError
from discovery_lab.gaussian import Conditioned, tensor, threads_for
from discovery_lab.sampler import sample_posterior

LEVEL_VARIANCE = 10.0
SLOPES_PER_SITE = 2
SITES = 160  # where a value may be bought, and where the error is averaged


def values_at(x: Tensor) -> Tensor:
    return torch.cat([x, torch.ones_like(x[:, :1]), torch.zeros_like(x)], 1)


def slopes_at(x: Tensor, directions: Tensor) -> Tensor:
    return torch.cat([x, torch.zeros_like(x[:, :1]), directions], 1)


def covariance(p: Tensor, q: Tensor, length: Tensor, trend: Tensor) -> Tensor:
    """[S, n, m] between probes, under a squared exponential + trend * (1 + x . y)^2 + a level."""
    d = length.shape[1]
    (x, a, v), (y, b, w) = p.split([d, 1, d], 1), q.split([d, 1, d], 1)
    gap, precision = x[:, None] - y, length**-2  # [n, m, d], [S, d]
    parts = torch.stack([gap * gap, gap * v[:, None], gap * w, v[:, None] * w]).movedim(3, 0)
    square, along_v, along_w, both = torch.tensordot(precision, parts, 1).unbind(1)
    smooth = torch.exp(-square / 2) * ((a - along_v) * (b.T + along_w) + both)
    s, vy, xw = 1 + x @ y.T, v @ y.T, x @ w.T
    quadratic = (a @ b.T) * s**2 + 2 * s * (a * xw + b.T * vy + v @ w.T) + 2 * vy * xw
    return smooth + trend[:, None, None] * quadratic + LEVEL_VARIANCE * a @ b.T


class Model:
    """Averages over length scales and the trend's weight, so the data decide how much it counts."""

    def __init__(self, probes: Tensor, readings: Tensor, with_trend: bool, draws: int) -> None:
        self.probes, self.with_trend = probes, with_trend
        is_value = probes[:, probes.shape[1] // 2]
        self.level = readings @ is_value / is_value.sum()
        self.readings = readings - self.level * is_value

        def log_evidence(z: np.ndarray) -> np.ndarray:  # with the overall scale integrated out
            given = self._condition(z)
            return -(given.half_log_det + len(probes) / 2 * (given.misfit + 1e-300).log()).numpy()

        z = sample_posterior(log_evidence, probes.shape[1] // 2 + 1, np.random.default_rng(0))
        self.given = self._condition(z[:draws])

    def _condition(self, z: np.ndarray) -> Conditioned:
        normals = tensor(z.clip(-3, 3))
        self.length = torch.exp(0.8 * normals[:, 1:])
        self.trend = torch.exp(2.5 * normals[:, 0]) * self.with_trend
        prior = self.between(self.probes, self.probes)
        jitter = (1e-11 * prior.diagonal(dim1=1, dim2=2)).diag_embed()
        return Conditioned(prior + jitter, self.readings.expand(len(z), -1))

    def between(self, p: Tensor, q: Tensor) -> Tensor:
        return covariance(p, q, self.length, self.trend)

    def posterior(self, probes: Tensor) -> tuple[Tensor, Tensor]:
        """Prior and posterior covariances [S, m, m], each draw in its own fitted scale."""
        prior, scale = self.between(probes, probes), self.given.misfit[:, None, None] + 1e-300
        return scale * prior, scale * self.given.joint(self.between(self.probes, probes), prior)[1]

    def mean(self, x: Tensor) -> Tensor:
        return self.level + self.given.marginals(self.between(self.probes, values_at(x)), 0)[
            0
        ].mean(0)


def offers(model: Model, sites: Tensor) -> Tensor:
    """Slopes that may be bought: at each open site, along its gradient covariance's axes."""
    d = sites.shape[1]
    x, is_value = model.probes[:, :d], model.probes[:, d] == 1
    taken = (x[is_value, None] == x[~is_value]).all(2).sum(1)
    open_sites = x[is_value][taken < min(d, SLOPES_PER_SITE)]
    at, count = open_sites.repeat_interleave(d, 0), len(open_sites)
    partials = slopes_at(at, torch.eye(d, dtype=x.dtype).repeat(count, 1))
    joint = model.posterior(partials)[1].mean(0).reshape(count, d, count, d)
    directions = torch.linalg.eigh(joint.diagonal(dim1=0, dim2=2).movedim(2, 0)).eigenvectors.mT
    return torch.cat([values_at(sites), slopes_at(at, directions.reshape(-1, d))])


def integrated_gain(prior: Tensor, posterior: Tensor) -> Tensor:
    """How much each offer would lower the variance, averaged over the sites."""
    variance = posterior.diagonal(dim1=1, dim2=2).abs() + 1e-10 * prior.diagonal(dim1=1, dim2=2)
    return (posterior[:, :SITES].square().mean(1) / variance).mean(0)


def local_share(prior: Tensor, posterior: Tensor) -> Tensor:
    """The share of each offer's own variance that is left: the published rule."""
    return (posterior.diagonal(dim1=1, dim2=2) / prior.diagonal(dim1=1, dim2=2)).mean(0)


@dataclass(frozen=True)
class Learned:
    sequence: str  # of purchases: f for a value, d for a directional derivative
    spent: float
    predict: Callable[[Any], Tensor]  # [m, d] points to the posterior mean [m]


@threads_for(large=False)
def learn(
    function: Callable[[Tensor], Any],
    bounds: Sequence[tuple[float, float]],
    prices: Mapping[str, float],
    budget: float,
    start: Any,
    *,
    slope: Callable[[Tensor, Tensor], Any] | None = None,
    with_trend: bool = True,
    rule: Callable[[Tensor, Tensor], Tensor] = integrated_gain,
) -> Learned:
    """Spend `budget` on `function`, given free values at the points `start`.

    `prices` has "f" and "d"; leave one out to forbid it. `slope(x, unit_direction)` gives a
    directional derivative. Without it, `function` must be written in torch, for autograd.
    """
    box, start = tensor(bounds), tensor(start)
    if box.ndim != 2 or box.shape[1] != 2 or not (box[:, 0] < box[:, 1]).all():
        raise InputError("bounds must hold a (low, high) pair for each input.")
    if start.ndim != 2 or start.shape[1] != len(box) or len(start) < 2:
        raise InputError(f"start must hold at least two points of {len(box)} inputs each.")
    if not prices or set(prices) - {"f", "d"} or not all(p > 0 for p in prices.values()):
        raise InputError('prices must give "f", "d" or both, above zero.')
    if not 0 <= budget <= 200 * min(prices.values()):
        raise InputError("The budget must be from zero to 200 times the lowest price.")
    centre, half, d = box.mean(1), box.diff()[:, 0] / 2, len(box)

    def buy(probe: Tensor) -> float:
        x, step = centre + half * probe[:d], half * probe[d + 1 :]
        if probe[d]:
            reading = function(x)
        elif slope:
            reading = step.norm() * slope(x, step / step.norm())
        else:
            reading = torch.autograd.functional.jacobian(function, x) @ step
        if not np.isfinite(float(reading)):
            raise InputError(f"The function gave {float(reading)} at {x.tolist()}.")
        return float(reading)

    sobol = torch.quasirandom.SobolEngine(d).draw(SITES, dtype=torch.float64)
    sites = (2.2 * sobol - 1.1).clamp(-1, 1)  # some on the edges, where errors are largest
    probes = values_at((start - centre) / half)
    readings, sequence, spent = [buy(probe) for probe in probes], "", 0.0
    while spent + min(prices.values()) <= budget:
        model = Model(probes, tensor(readings), with_trend, draws=12)
        offered = offers(model, sites)
        price = tensor([prices.get(kind, np.inf) for kind in "df"])[offered[:, d].long()]
        worth = torch.where(
            spent + price <= budget, rule(*model.posterior(offered)) / price, -np.inf
        )
        if worth.max() == -np.inf:
            break
        best = int(worth.argmax())
        probes, spent = torch.cat([probes, offered[best, None]]), spent + float(price[best])
        readings.append(buy(offered[best]))
        sequence += "f" if offered[best, d] else "d"
    model = Model(probes, tensor(readings), with_trend, draws=64)
    return Learned(sequence, spent, lambda points: model.mean((tensor(points) - centre) / half))
