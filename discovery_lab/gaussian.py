"""Conditioning a zero-mean Gaussian on some of its entries, over any leading batch axes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import torch
from torch import Tensor


def tensor(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float64)


@contextmanager
def threads_for(large: bool) -> Iterator[None]:
    """Threads slow small matrices down, and badly so on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(before if large else 1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def cholesky(covariance: Tensor, jitter: float = 1e-9) -> Tensor:
    """The lower root, after adding `jitter` times the mean variance to the diagonal."""
    padded = covariance.clone()
    diagonal = padded.diagonal(dim1=-2, dim2=-1)
    diagonal += jitter * (diagonal.mean(-1, keepdim=True).abs() + 1e-3)
    return torch.linalg.cholesky(padded)


class Conditioned:
    """Having seen `values` [..., n], whose prior covariance with noise is [..., n, n].

    In each method, `cross` [..., n, m] is their prior covariance with m other entries.
    """

    def __init__(self, covariance: Tensor, values: Tensor) -> None:
        self.root = torch.linalg.cholesky(covariance)
        self.whitened = self.whiten(values.unsqueeze(-1))  # [..., n, 1]

    def whiten(self, cross: Tensor) -> Tensor:
        if self.root.shape[-1] == 1:  # LAPACK would be called once for each member of a batch
            return cross / self.root
        return torch.linalg.solve_triangular(self.root, cross, upper=False)

    @property
    def misfit(self) -> Tensor:
        """y' K^-1 y"""
        return self.whitened.square().sum((-2, -1))

    @property
    def half_log_det(self) -> Tensor:
        return self.root.diagonal(dim1=-2, dim2=-1).log().sum(-1)

    @cached_property
    def inverse_root(self) -> Tensor:
        return self.whiten(torch.eye(self.root.shape[-1], dtype=self.root.dtype))

    def marginals(self, cross: Tensor, variance: Tensor | float) -> tuple[Tensor, Tensor]:
        """Posterior mean and variance [..., m], given the prior variance."""
        half = self.inverse_root @ cross  # several times faster than a solve when m is large
        mean = (self.whitened.mT @ half).squeeze(-2)
        return mean, (variance - half.square_().sum(-2)).clamp_min(1e-30)

    def joint(self, cross: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
        """Posterior mean [..., m] and covariance [..., m, m], given the prior covariance."""
        half = self.whiten(cross)
        mean = (self.whitened.mT @ half).squeeze(-2)
        if half.shape[-2] == 1:  # as a matrix product, an outer product is several times slower
            return mean, torch.addcmul(covariance, half.mT, half, value=-1)
        return mean, (half.mT @ half).neg_().add_(covariance)

    def left_out(self) -> tuple[Tensor, Tensor]:
        """Each value minus its prediction from the others, and that residual's variance."""
        variance = 1 / self.inverse_root.square().sum(-2)
        return (self.whitened.mT @ self.inverse_root).squeeze(-2) * variance, variance

    def influence(self, cross: Tensor) -> Tensor:
        """K^-1 cross: how far each posterior mean moves with each value."""
        return self.inverse_root.mT @ (self.inverse_root @ cross)
