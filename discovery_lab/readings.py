"""Measured results as the model takes them: screened for slips, standardised and maximised."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from discovery_lab.gaussian import tensor
from discovery_lab.kernels import Circumstances
from discovery_lab.runs import Runs
from discovery_lab.settings import Settings

FAR_OUT = 4.0  # a lone value this many ranges beyond the rest is a slip; more if they are few
OTHER_UNITS = 6.0  # a type this many ranges from the reference has units of its own


@dataclass(frozen=True)
class Readings:
    runs: Runs
    u: np.ndarray  # (sign * value - centre) / unit
    capped: np.ndarray  # far out, so pulled in to the edge of the rest
    slips: Runs  # the capped runs, and those left out altogether
    centre: float
    unit: float
    target: float | None  # on the scale of u
    when: Circumstances
    span_days: float

    @classmethod
    def prepare(cls, runs: Runs, settings: Settings) -> Self:
        runs = runs[runs.measured]
        y = settings.sign * runs.value
        target = [] if settings.target is None else [settings.sign * settings.target]
        capped, dropped = np.zeros((2, len(y)), dtype=bool)
        condition = np.unique(runs.x, axis=0, return_inverse=True)[1].ravel()
        for kind in np.unique(runs.kind):
            mine = runs.kind == kind
            if kind == 0 and settings.plausible_range:
                low, high = settings.plausible_range
                dropped = mine & ((runs.value < low) | (runs.value > high))
                continue
            pulled = _pull_in(y[mine], condition[mine], target if kind == 0 else [])
            capped[mine], y[mine] = pulled != y[mine], pulled
            dropped |= mine & capped & np.isin(condition, condition[mine & ~capped])  # contradicted
        slips, runs, y, capped = (
            runs[capped | dropped],
            runs[~dropped],
            y[~dropped],
            capped[~dropped],
        )

        reference = y[runs.kind == 0]
        for kind in np.unique(runs.kind[runs.kind > 0]):
            y[runs.kind == kind] = _align(y[runs.kind == kind], reference, target)
        if len(y):
            centre = float(y.mean())
            gap = abs(target[0] - centre) / 2 if target else 0
            gap = max(gap, abs(centre) / 4) if len(y) == 1 else gap  # one reading has no scale
            unit = float(y.std(ddof=1)) if np.ptp(y) > 0 else gap or abs(centre) / 4 or 1.0
        elif settings.plausible_range:
            centre = settings.sign * sum(settings.plausible_range) / 2
            unit = float(np.ptp(settings.plausible_range)) / 16
        else:
            unit = abs(sum(target)) / 8 or 1.0
            centre = sum(target) - 4 * unit * len(target)
        u = ((y - centre) / unit).round(10)
        aim = float(np.clip((target[0] - centre) / unit, -1e6, 1e6)) if target else None
        return cls(runs, u, capped, slips, centre, unit, aim, *_circumstances(runs))


def _pull_in(y: np.ndarray, condition: np.ndarray, target: list[float]) -> np.ndarray:
    """Cap the few values that lie far beyond all the rest and the target, unless repeated."""
    y = y.copy()
    for side in (1, -1):
        ordered = np.sort(side * y)
        for count in range(1, min(max(2, len(y) // 50), len(y) - 4) + 1):
            rest = np.append(ordered[:-count], side * np.array(target))
            edge, width = rest.max(), np.ptp(rest)
            if width > 0 and ordered[-count] > edge + FAR_OUT * width * (1 + 6 / len(rest)):
                far = side * y > edge
                repeated = np.bincount(condition[far], minlength=len(y) + condition.max()) > 1
                if not repeated.any():
                    y[far] = side * (ordered[-count - 1] + np.ptp(ordered[:-count]) / 4)
    return y


def _align(y: np.ndarray, reference: np.ndarray, target: list[float]) -> np.ndarray:
    """Bring a type that is plainly in other units roughly onto the reference's scale."""
    anchors = np.append(reference, target)
    if not len(anchors):
        return y
    ours, theirs = np.ptp(y), np.ptp(anchors)
    apart = abs(y.mean() - anchors.mean()) > OTHER_UNITS * max(ours, theirs * (len(y) < 3))
    smaller = len(y) > 2 and theirs > OTHER_UNITS * ours
    larger = len(reference) > 2 and ours > 3 * OTHER_UNITS * theirs and theirs > 0
    if not (apart or smaller or larger):
        return y
    width = theirs * (1 if len(reference) > 2 else 2) or abs(anchors[0]) or 1.0
    return anchors.max() + (y - y.max()) * (width / ours if ours else 0) - width / 4


def _circumstances(runs: Runs) -> tuple[Circumstances, float]:
    known = runs.day[~np.isnan(runs.day)]
    span = float(np.ptp(known)) if len(known) else 0.0
    time = np.ones(len(runs))
    if span > 0:
        day = runs.day.copy()
        for i in np.flatnonzero(np.isnan(day)):  # a date is often typed once per plate
            mates = runs.day[(runs.batch == runs.batch[i]) & ~np.isnan(runs.day)]
            day[i] = np.median(mates if len(mates) else known)
        time = (day - known.min()) / span
    # With nothing to compare it with, a lone batch or instrument defines the response.
    batch, instrument = (
        torch.tensor(codes if len(np.unique(codes[codes >= 0])) > 1 else np.full(len(runs), -1))
        for codes in (runs.batch, runs.instrument)
    )
    return Circumstances(batch, instrument, tensor(time)), span
