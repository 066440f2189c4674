"""Narrowing a library to the candidates that are worth scoring in full."""

import numpy as np
import torch

from discovery_lab.assessment import Assessment

SHORTLIST = 96


def shortlist(
    state: Assessment, where: np.ndarray, value: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows open in `where` [T, rows] that lead by a quick measure, some of them drawn by lot.

    `value` is each row's chance of working over its lowest price.
    """
    rows = np.flatnonzero(where.any(0))
    if size == SHORTLIST:  # each row is scored once per type
        size = max(size // 2, size * 2 // (len(where) + 1))
    if len(rows) <= size:
        return rows
    lot = rng.gumbel(size=len(rows))
    if state.settings.policy == "random":
        return rows[np.argpartition(-lot, size)[:size]]

    mean, sd, chance = (part[rows] for part in state.forecast)  # the chance is a logarithm
    if state.readings.target is not None and not state.seeking_target:  # the bar has moved on
        chance = torch.special.log_ndtr(torch.tensor((mean - state.bar) / sd)).numpy()
    cheap, near = np.log(value[rows]), np.log(state.proximity(rows))
    measures = [  # each fills the list up to its share
        ((state.to_check | state.controls)[rows] + np.exp(chance), 0.14),
        (mean, 0.18),
        (mean + 2 * sd, 0.22),
        (chance + cheap + near, 0.55),
        (chance + cheap + lot, 0.72),
        (chance + lot, 0.86),
        (np.log(state.unseen[rows] + 1e-9) + cheap + lot, 1.0),
    ]
    taken = np.zeros(len(rows), dtype=bool)
    for measure, filled in measures[-1:] if state.starting else measures:
        more = round(filled * size) - taken.sum()
        taken[np.argpartition(np.where(taken, np.inf, -measure), more)[:more]] = True
    return rows[taken]
