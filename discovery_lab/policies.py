"""A policy is a function from an `Outlook` to the worth of each experiment, zero or more.

The plate divides that by the price.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from discovery_lab import hypotheses
from discovery_lab.belief import Belief, Joint
from discovery_lab.gaussian import tensor

UCB_BETA = 2.0
WELL_DISCOUNT = 0.5  # each further well of a plate leans less to hits, and so more to learning
BIT_WORTH = 0.04  # a bit about the hypothesis tree is as good as this chance of a hit
SCREEN_BIT_WORTH = 0.25  # and this much more from a screen, which spares reference runs


@dataclass
class Outlook:
    """A shortlist of L candidates by T types. The joint's entry t * L + j is type t of row j."""

    belief: Belief
    joint: Joint
    bar: float
    leader: float  # the highest predicted mean among measured candidates
    price: np.ndarray  # [T, L]
    open: np.ndarray  # [L] not yet on the plate
    unmeasured: np.ndarray  # [L] by the reference type
    hidden: np.ndarray  # [L] chance that a run there comes upon a hidden peak
    proximity: np.ndarray  # [L] to the leader
    rng: np.random.Generator
    appetite: float = 1.0  # for a hit, which falls as earlier wells may already hold one

    def after(self, kind: int, j: int, unseen: np.ndarray) -> "Outlook":
        """With this experiment on the plate, which leaves each row `unseen` by so much."""
        joint = self.joint.expecting(torch.tensor([kind * len(self.open) + j]))
        still_open = self.open & (np.arange(len(self.open)) != j)
        return replace(
            self,
            joint=joint,
            open=still_open,
            hidden=self.hidden * unseen,
            proximity=self.proximity**0.5,
            appetite=self.appetite * WELL_DISCOUNT * (1 - self.chance[j] * (kind == 0)),
        )

    @property
    def truth(self) -> tuple[Tensor, Tensor]:
        """Latent mean and deviation [K, L]."""
        count = len(self.open)
        return self.joint.mean[:, :count], self.joint.variance[:, :count].sqrt()

    @cached_property
    def chance(self) -> np.ndarray:
        mean, sd = self.truth
        return _normal_cdf((mean - self.belief.to_latent(self.bar)) / sd).mean(0).numpy()

    @cached_property
    def bits(self) -> np.ndarray:
        """[T, L] expected fall in the entropy of the hypothesis tree."""
        order = np.argsort(-self.chance / self.price[0], kind="stable")
        leaves, bar = torch.tensor(order[self.open[order]]), self.belief.to_latent(self.bar)
        worlds = hypotheses.imagine(self.joint, leaves, bar, self.rng)
        centre = self.joint.mean[:, :-1] + self.joint.mean[:, -1:]
        spread = self.joint.reading_variance.sqrt()
        cuts = [
            self.belief.to_standard(centre + z * spread).median(0).values
            for z in hypotheses.BIN_EDGES
        ]
        edges = torch.stack([*cuts, torch.full_like(cuts[0], self.bar)], 1).sort(1).values
        latent = self.belief.to_latent(edges.flatten()).unflatten(1, edges.shape)
        bits = hypotheses.bits(worlds, self.joint.noise, latent, self.rng).numpy()
        peak = torch.special.entr(tensor(self.hidden * (1 - worlds.chance_of_any))).numpy()
        return bits.reshape(self.price.shape) + self.fidelity**2 * peak / np.log(2)

    @cached_property
    def fidelity(self) -> np.ndarray:
        """[T, L] correlation of a reading with the truth, relative to the best type's."""
        types, count = self.price.shape
        row, entry = torch.arange(count).repeat(types), torch.arange(types * count)
        spread = (self.joint.variance[:, row] * self.joint.reading_variance).sqrt()
        linked = (self.joint.covariance[:, row, entry] / spread).mean(0).abs().reshape(types, -1)
        return ((linked + 1e-12) / (linked.amax(0) + 1e-12)).numpy()


def _normal_cdf(z: Tensor) -> Tensor:
    return torch.special.erfc(-z / 2**0.5) / 2  # keeps its precision in the lower tail


def upper_bound(mean: Tensor, sd: Tensor, beta: float = UCB_BETA) -> Tensor:
    return mean + beta * sd


def expected_excess(mean: Tensor, sd: Tensor, level: Tensor) -> Tensor:
    """E max(0, f - level) = sd (z Phi(z) + phi(z)), where z = (mean - level) / sd."""
    z = (mean - level) / sd
    return (sd * (z * _normal_cdf(z) + torch.exp(-z * z / 2) / (2 * torch.pi) ** 0.5)).clamp_min(0)


def _ranked(outlook: Outlook, latent: Tensor) -> np.ndarray:
    """Worth from scores that have no zero of their own."""
    score = outlook.belief.to_standard(latent).nanmean(0).numpy()
    return (score - score.min()) * outlook.fidelity


def information(outlook: Outlook) -> np.ndarray:
    return outlook.bits


def pursuit(outlook: Outlook) -> np.ndarray:
    """The chance of a reference reading that meets the target, plus a little for every bit.

    Coming upon a hidden peak is half-way to a hit. A plate's later wells go by bits alone.
    """
    count = len(outlook.open)
    news = (outlook.joint.variance / outlook.joint.reading_variance)[:, :count].mean(0).numpy()
    hit = chance(outlook)[0] * np.where(outlook.unmeasured, 1, news.clip(max=1))
    worth = BIT_WORTH * outlook.bits
    worth[0] += outlook.appetite * (hit * outlook.proximity + outlook.hidden / 2)
    worth[1:] += SCREEN_BIT_WORTH * outlook.bits[1:]
    return worth


def chance(outlook: Outlook) -> np.ndarray:
    """The chance that the next reading meets the target."""
    mean, _ = outlook.truth
    sd = outlook.joint.reading_variance[:, : mean.shape[1]].sqrt()
    meets = _normal_cdf((mean - outlook.belief.to_latent(outlook.bar)) / sd).mean(0).numpy()
    return meets * outlook.fidelity


def improvement(outlook: Outlook) -> np.ndarray:
    gain = expected_excess(*outlook.truth, outlook.belief.to_latent(outlook.leader))
    return (gain * outlook.belief.scale).mean(0).numpy() * outlook.fidelity


def ucb(outlook: Outlook) -> np.ndarray:
    return _ranked(outlook, upper_bound(*outlook.truth))


def greedy(outlook: Outlook) -> np.ndarray:
    return _ranked(outlook, outlook.truth[0])


def thompson(outlook: Outlook) -> np.ndarray:
    draws = hypotheses.draw(outlook.joint, outlook.rng, 1)[:, 0, : len(outlook.open)]
    chosen = torch.arange(len(draws)) == int(outlook.rng.integers(len(draws)))
    return _ranked(outlook, draws.where(chosen[:, None], torch.nan))


def random(outlook: Outlook) -> np.ndarray:
    """Divided by the price, this picks with a chance in proportion to 1 / price."""
    return outlook.fidelity / outlook.rng.exponential(size=len(outlook.open))


POLICIES: dict[str, Callable[[Outlook], np.ndarray]] = {
    policy.__name__: policy
    for policy in (pursuit, information, chance, improvement, ucb, thompson, greedy, random)
}
