"""Prior covariances, for S draws of the hyperparameters at once.

A reading is the signal of its experiment type at its conditions, plus errors that it shares
with other readings, plus noise of its own. The reference type's signal is the true response.
"""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from discovery_lab.priors import LEVEL_VARIANCE, Hyper

LOG2_E = 1 / math.log(2)  # torch's exp2 can be three times as fast as its exp
CHUNK = 250_000  # numbers in a block of covariances: small enough to stay in the cache


class Circumstances(NamedTuple):
    """How readings were taken. Codes of -1 share nothing."""

    batch: Tensor
    instrument: Tensor
    time: Tensor  # 0 on the first day, 1 on the last

    def take(self, which: Tensor) -> Self:
        return type(self)(*(field[which] for field in self))


class Pairs:
    """All that covariances need to know of two sets of conditions, [n, d] and [m, d]."""

    def __init__(self, a: Tensor, b: Tensor, is_category: Tensor) -> None:
        self.a, self.b = a - 0.5, b - 0.5
        self.gaps = square_gaps(a, b, is_category)  # [d, n, m]
        self.same = np.nonzero(self.gaps.sum(0).numpy() == 0)


def square_gaps(a: Tensor, b: Tensor, is_category: Tensor) -> Tensor:
    """[d, n, m] squared differences by factor. Any two categories are 1 apart."""
    gaps = (a.T.contiguous()[:, :, None] - b.T.contiguous()[:, None, :]).square_()
    return gaps.clamp_max_(torch.where(is_category, 1.0, torch.inf).to(gaps)[:, None, None])


def surface(hyper: Hyper, pairs: Pairs) -> Tensor:
    """[S, n, m]: Matern-5/2 + linear trends + roughness."""
    r = torch.tensordot(5 / hyper.length.square(), pairs.gaps, 1).sqrt_()
    k = torch.addcmul(r, r, r, value=1 / 3).add_(1).mul_(r.mul_(-LOG2_E).exp2_())
    trend = pairs.a * hyper.slope.square()[:, None]  # [S, n, d]
    k.view(len(k) * k.shape[1], k.shape[2]).addmm_(trend.flatten(0, 1), pairs.b.T)
    k[:, pairs.same[0], pairs.same[1]] += hyper.rough.square()[:, None]
    return k


def signal(hyper: Hyper, surfaces: Tensor, kind_a: Tensor, kind_b: Tensor) -> Tensor:
    """[S, n, m] between the signals of given types. Overwrites `surfaces`."""
    if hyper.loading.shape[1] > 1:
        between = hyper.loading[:, :, None] * hyper.loading[:, None]
        between += hyper.distortion.square().diag_embed()  # [S, T, T]
        surfaces *= between[:, kind_a[:, None], kind_b]
        surfaces += hyper.offset.square().diag_embed()[:, kind_a[:, None], kind_b]
    return surfaces.add_(LEVEL_VARIANCE)


def surface_between(hyper: Hyper, a: Tensor, b: Tensor, is_category: Tensor) -> Tensor:
    """`surface` without holding every factor's gaps at once."""
    step = max(1, 8 * CHUNK // max(1, a.numel()))
    parts = [surface(hyper, Pairs(a, part, is_category)) for part in b.split(step)]
    return torch.cat(parts, -1) if parts[1:] else parts[0]


def truth_variance(hyper: Hyper, x: Tensor) -> Tensor:
    """[S, m]: the diagonal of `signal` for the reference type."""
    trend = hyper.slope.square() @ (x - 0.5).square().T
    return 1 + LEVEL_VARIANCE + hyper.rough.square()[:, None] + trend


def error_patterns(a: Circumstances, b: Circumstances) -> Tensor:
    """[5, n, m]: who shares each of the errors that `Hyper.shared` sizes."""
    batch = (a.batch[:, None] == b.batch) & (b.batch >= 0)
    instrument = a.instrument[:, None] == b.instrument
    s, t = a.time[:, None], b.time
    steady, wander = instrument * s * t, instrument * torch.minimum(s, t)  # since the first day
    change = 1 - torch.maximum(s, t)  # a random walk back from the last day
    return torch.stack([batch, instrument & (b.instrument >= 0), steady, wander, change])


def shared_error(hyper: Hyper, patterns: Tensor) -> Tensor:
    return torch.tensordot(hyper.shared.square(), patterns, 1)


def own_noise(hyper: Hyper, kind: Tensor, time: Tensor) -> Tensor:
    """[S, n] variances."""
    return hyper.noise[:, kind].square() + hyper.ageing.square()[:, None] * (1 - time)
