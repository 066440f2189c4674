"""What plain distance says, whatever the model thinks: where nobody has looked, where runs fail.

A Gaussian process that has seen only a smooth hill is sure that there is no narrow peak
elsewhere. So one more hypothesis stands beside it: a peak that any one run has a small chance
of touching. It keeps the planner exploring, and keeps it from giving up early.
"""

import numpy as np
import torch
from torch import Tensor

from discovery_lab.gaussian import tensor
from discovery_lab.kernels import CHUNK, square_gaps
from discovery_lab.library import Library
from discovery_lab.runs import Runs

FOOTPRINT = 0.03  # share of the library from which a hidden peak can be noticed
HIDDEN_PEAK = 0.6  # its prior chance, for a bar no higher than the best reading
LOCALITY = 4.0  # log of how much likelier a hit is by the leader than at the far corner
CATEGORY_GAP = 0.3  # squared distance between categories, where a numeric range is 1


class Neighbourhood:
    def __init__(self, library: Library) -> None:
        self.x, self.is_category = tensor(library.x), torch.tensor(library.is_category)
        self.weights = tensor(np.where(library.is_category, CATEGORY_GAP, 1))
        self.footprint = min(0.5, max(FOOTPRINT, 2.5 / len(library)))
        a, b = (self.x[np.random.default_rng(i).permutation(len(library))[:96]] for i in (0, 1))
        sample = self.distance(a, b).flatten()
        self.typical = float(sample.mean()) or 1.0
        widths = self.typical * tensor(np.geomspace(1e-4, 1, 40))
        mean_closeness = torch.exp((-sample / widths[:, None]).clamp_min(-50)).mean(1)
        self.width = float(np.interp(self.footprint, mean_closeness.numpy(), widths.numpy()))

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        """[n, m], squared."""
        return torch.tensordot(self.weights, square_gaps(a, b, self.is_category), 1)

    def closeness(self, a: Tensor, b: Tensor, reach: float = 1) -> Tensor:
        return (self.distance(a, b) / (-reach * self.width)).clamp_min_(-50).exp_()

    def _blocks(self, rows: np.ndarray | slice, points: Tensor) -> tuple[Tensor, ...]:
        return self.x[rows].split(max(16, CHUNK // max(1, points.numel())))

    def unseen(self, tried: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each row, the chance that a peak there would have escaped every run at `tried`."""
        points = tensor(np.unique(tried, axis=0))
        blocks = self._blocks(rows, points)
        return torch.cat([(1 - self.closeness(points, x)).prod(0) for x in blocks]).numpy()

    def remoteness(self, tried: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """From 0 at a tried point to 1 at a typical distance from all. Corners get no more."""
        points = tensor(tried)
        if not len(points):
            return np.ones(len(self.x[rows]))
        nearest = torch.cat([self.distance(points, x).amin(0) for x in self._blocks(rows, points)])
        return (nearest / self.typical).clamp_max(1).numpy()

    def proximity(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From 1 at the numeric settings of `x`, falling with the mean gap to them.

        Responses rise to a peak, so hits lie nearer the leader than a stationary process expects.
        """
        gaps = (self.x[rows] - tensor(x)).abs() * ~self.is_category
        return torch.exp(-LOCALITY * gaps.mean(1)).numpy()

    def success(self, runs: Runs) -> np.ndarray:
        """For each row, a rough chance that a run works, from its neighbours' record."""
        if not runs.failed.any():
            return np.ones(len(self.x))
        runs = runs[~runs.pending]
        points, outcome = tensor(runs.x), tensor([runs.measured, runs.failed])
        blocks = self._blocks(slice(None), points)
        reach = max(2, 0.15 * self.typical / self.width)  # causes of failure are broader than peaks
        worked, failed = torch.cat([outcome @ self.closeness(points, x, reach) for x in blocks], 1)
        return ((0.25 + worked) / (0.25 + worked + failed)).numpy()


def hidden_peak_chance(u: np.ndarray, left_out: np.ndarray, bar: float, unseen: float) -> float:
    """The chance of a peak that meets the bar, given the share of places left unseen.

    It is less likely the further the bar stands above all readings `u`, in units of their range.
    That range says little unless the readings are widespread and more than noise, which their
    `left_out` predictions show.
    """
    prior = HIDDEN_PEAK
    if len(u) and np.ptp(u) > 0:
        skill = max(0.0, 1 - np.mean((u - left_out) ** 2) / u.var())
        prior /= (1 + max(0.0, bar - u.max()) / np.ptp(u)) ** (0.4 + 2.5 * skill * (1 - unseen))
    return float(prior * unseen / (prior * unseen + 1 - prior))
