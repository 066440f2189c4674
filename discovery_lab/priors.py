"""What the planner assumes before any result: one set of priors for every table.

Each hyperparameter is a function of standard normals, which is all that the sampler sees.
Sizes are relative to the smooth part of the response; inputs run from 0 to 1.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LEVEL_VARIANCE = 10.0  # of the overall mean: next to flat
SCALE_WEIGHT, SCALE_GUESS = 2.0, 2.0  # the overall variance, as so many readings of this variance
SLIP_RATE, SLIP_DENSITY = 0.01, 0.1  # share of readings that are gross errors, and their density


class Hyper(NamedTuple):
    """S draws of the hyperparameters, for d factors and T experiment types."""

    length: Tensor  # [S, d]
    slope: Tensor  # [S, d] deviation of a linear trend across each numeric factor
    rough: Tensor  # [S] the part of a candidate's true response that no neighbour shares
    power: Tensor  # [S] of the Yeo-Johnson warp; 1 is none
    evenness: Tensor  # [S] 1 if noise is even in the user's units, 0 if in warped units
    shared: Tensor  # [S, 5] batch, instrument, steady drift, wandering drift, slow change
    ageing: Tensor  # [S] extra noise of the oldest result
    noise: Tensor  # [S, T]
    loading: Tensor  # [S, T] a type reads offset + loading * truth + distortion * another surface
    distortion: Tensor  # [S, T]
    offset: Tensor  # [S, T] its deviation


def dimension(factors: int, types: int) -> int:
    return factors + 12 + 4 * (types - 1)


def from_normals(z: Tensor, is_category: Tensor, span_days: float) -> Hyper:
    d = len(is_category)
    own, single, by_type = z.tensor_split([d, d + 12], dim=1)
    length, slope, rough, power, even, noise = single.T[:6]
    batch, instrument, steady, wander, change, ageing = single.T[6:]
    trust, gain, type_noise, offset = by_type.unflatten(1, (4, by_type.shape[1] // 4)).unbind(1)

    def log_normal(z: Tensor, median: float, spread: float) -> Tensor:
        return median * torch.exp(spread * z)

    def after_reference(value: float | Tensor, others: Tensor) -> Tensor:
        return torch.cat([(z.new_ones(len(z)) * value)[:, None], others], 1)

    # Instruments drift within days; reagents and habits change over months.
    days, months = (math.sqrt(span_days / (span_days + scale)) for scale in (7, 120))
    # One screen in six tells nothing at all, and one in sixteen runs against the truth.
    trust = torch.tanh(1.3 * torch.nn.functional.softshrink(1.7 + 1.5 * trust, 0.6))
    gain = log_normal(gain, 1, 0.3)
    lengths = log_normal(length, 0.45 * math.sqrt(d), 0.5)[:, None] * log_normal(own, 1, 0.7)
    return Hyper(
        length=lengths * torch.where(is_category, 0.7, 1.0),
        slope=log_normal(slope, 1.5, 0.5)[:, None] * torch.softmax(-own, 1).sqrt() * ~is_category,
        rough=log_normal(rough, 0.06, 0.9),
        power=2 * torch.sigmoid(1.3 * power - 0.3),
        evenness=torch.sigmoid(1 + 2 * even),
        shared=torch.stack(
            [
                log_normal(batch, 0.08, 1.0),
                log_normal(instrument, 0.12, 1.2),
                log_normal(steady, 0.06 * days, 1.3),
                log_normal(wander, 0.05 * days, 1.1),
                log_normal(change, 0.12 * months, 1.4),
            ],
            1,
        ),
        ageing=log_normal(ageing, 0.18 * months, 1.4),
        noise=0.003
        + after_reference(log_normal(noise, 0.09, 1.1), log_normal(type_noise, 0.2, 0.9)),
        loading=after_reference(1, gain * trust),
        distortion=after_reference(0, gain * (1 - trust**2).sqrt()),
        offset=after_reference(0, log_normal(offset, 0.4, 1.0)),
    )
