"""Yeo and Johnson's transform, continued as a straight line so that predictions cannot explode.

A power below 1 tames a long upper tail, and one above 1 a long lower tail.
"""

import math

import torch
from torch import Tensor

KNOT = 3.0  # standard deviations from the mean at which the curve turns straight


def _unbend(g: Tensor, power: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The side's power, log(1 + |u|) up to the knot, and how far |g| runs past the knot."""
    p = torch.where(g >= 0, power, 2 - power)
    inside = torch.minimum(g.abs(), torch.expm1(p * math.log1p(KNOT)) / p)
    return p, (p * inside).log1p() / p, g.abs() - inside


def warp(u: Tensor, power: Tensor) -> Tensor:
    p, inside = torch.where(u >= 0, power, 2 - power), u.abs().clamp_max(KNOT)
    curve = torch.expm1(p * inside.log1p()) / p
    return u.sign() * (curve + (u.abs() - inside) * torch.exp((p - 1) * math.log1p(KNOT)))


def unwarp(g: Tensor, power: Tensor) -> Tensor:
    p, log_size, beyond = _unbend(g, power)
    return g.sign() * (log_size.expm1() + beyond * torch.exp((1 - p) * log_size))


def log_slope(g: Tensor, power: Tensor) -> Tensor:
    """log dg/du at the point where warp(u) = g."""
    p, log_size, _ = _unbend(g, power)
    return (p - 1) * log_size
