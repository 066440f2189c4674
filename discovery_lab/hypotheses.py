"""The hypothesis tree's leaves, and the bits that an experiment gives about them.

Candidates stand in the order in which one would confirm them. Leaf j says "candidate j meets the
bar and none before it does"; one more leaf says that none does. A region is the sum of its
leaves, so by the chain rule the entropy of the tree is that of the leaves. It falls to zero
exactly when the first choice is sure to do, or when nothing is.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from discovery_lab.belief import Joint
from discovery_lab.gaussian import cholesky, tensor

DRAWS = 576
BIN_EDGES = (-1.0, 0.0, 0.9, 1.8)  # in deviations of the predicted reading; the bar is one more


class Worlds(NamedTuple):
    """Weighted draws of everything in a `Joint`."""

    values: Tensor  # [W, m + 1]
    member: Tensor  # [W] of the mixture
    weight: Tensor  # [W], summing to 1
    leaf: Tensor  # [W]; the number of candidates stands for "none"
    hopeful: int  # so many come first in which some candidate meets the bar

    @property
    def chance_of_any(self) -> float:
        return min(1.0, float(self.weight[: self.hopeful].sum()))


def draw(joint: Joint, rng: np.random.Generator, count: int = DRAWS) -> Tensor:
    """[K, about count / K, m + 1] plain draws."""
    members, size = joint.mean.shape
    normals = tensor(rng.standard_normal((members, max(1, count // members // 2), size)))
    half = normals @ cholesky(joint.covariance, 1e-7).mT
    return joint.mean[:, None] + torch.cat([half, -half], 1)


def imagine(
    joint: Joint, leaves: Tensor, bar: Tensor, rng: np.random.Generator, count: int = DRAWS
) -> Worlds:
    """Draw worlds, half of them given that one of `leaves` meets the latent `bar` [K, 1].

    Hits can be too rare for plain draws. So pick a candidate by its chance, lift a plain draw
    until it is a hit, and weight by 1 / the number of hits (Owen, Maximov and Chertkov's ALOE).
    """
    plain = draw(joint, rng, count)
    members, each, _ = plain.shape
    sd = joint.variance[:, leaves].sqrt()
    height = ((bar - joint.mean[:, leaves]) / sd).clamp(-30, 30)
    chance = torch.special.log_ndtr(-height).exp()  # [K, leaves]
    ticks = tensor((np.arange(count) + rng.random()) / count) * chance.sum()
    cell = torch.searchsorted(chance.flatten().cumsum(0), ticks).clamp_max(chance.numel() - 1)
    k, j = cell // len(leaves), cell % len(leaves)
    entry, every = leaves[j], torch.arange(count)
    values = plain[k, torch.tensor(rng.integers(each, size=count))]
    z = -torch.special.ndtri(tensor(rng.uniform(1e-9, 1 - 1e-9, count)) * chance[k, j])
    lifted = torch.maximum(joint.mean[k, entry] + z * sd[k, j], bar[k, 0])
    lift = (lifted - values[every, entry]) / sd[k, j] ** 2
    values += joint.covariance[k, entry] * lift[:, None]
    hits = values[:, leaves] >= bar[k]
    hits[every, j] = True
    weight = chance.sum() / (members * count * hits.sum(1))

    misses = (plain[:, :, leaves] < bar[:, None]).all(2).nonzero()  # (member, draw)
    share = len(misses) / (members * each)
    any_hit = min(float(weight.sum()), 0.5) if share > 0.7 else 1 - share  # the steadier estimate
    return Worlds(
        torch.cat([values, plain[*misses.T]]),
        torch.cat([k, misses[:, 0]]),
        torch.cat(
            [weight / weight.sum() * any_hit, tensor([1 - any_hit] * len(misses)) / len(misses)]
        ),
        torch.cat([hits.byte().argmax(1), k.new_full((len(misses),), len(leaves))]),
        count,
    )


def bits(worlds: Worlds, noise: Tensor, edges: Tensor, rng: np.random.Generator) -> Tensor:
    """[m] mutual information between the leaf and each experiment's reading.

    Readings are sorted into bins with latent `edges` [K, m, bins - 1], which loses a little.
    """
    centre = (worlds.values[:, :-1] + worlds.values[:, -1:]).float()
    sharpness = (1.702 / noise.sqrt()).float()[worlds.member]  # a logistic curve for the normal's
    below = edges.float()[worlds.member].sub_(centre[..., None]).mul_(sharpness[..., None])
    below = below.clamp_(-20, 20).sigmoid_()  # [W, m, bins - 1]
    leaf = worlds.leaf.unique(return_inverse=True)[1]
    prior = worlds.weight.new_zeros(int(leaf.max()) + 1).index_add_(0, leaf, worlds.weight)
    within = (worlds.weight / prior[leaf].clamp_min(1e-300)).float()

    def entropy(cumulative: Tensor) -> Tensor:
        ends = torch.zeros_like(cumulative[..., :1])
        shares = cumulative.diff(prepend=ends, append=ends + 1).clamp_min(0)
        return torch.special.entr(shares).sum(-1)

    def information(leaf: Tensor, within: Tensor, prior: Tensor) -> Tensor:
        weighted = below[: len(leaf)] * within[:, None, None]
        given = below.new_zeros(len(prior), *below.shape[1:]).index_add_(0, leaf, weighted).double()
        overall = torch.tensordot(prior / prior.sum(), given, 1)
        return prior.sum() * entropy(overall) - prior @ entropy(given)

    # A few draws per leaf look informative by chance. Shuffled leaves show by how much.
    shuffle = torch.tensor(rng.permutation(worlds.hopeful))
    hit_leaves = int(leaf[: worlds.hopeful].max()) + 1
    by_chance = information(leaf[shuffle], within[shuffle], prior[:hit_leaves] + 1e-300)
    return ((information(leaf, within, prior) - by_chance) / math.log(2)).clamp_min(0)
