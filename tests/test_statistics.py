"""The planner's own mathematics against independent implementations."""

import gpytorch
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from discovery_lab import hypotheses, kernels, priors, warping
from discovery_lab.belief import Joint
from discovery_lab.gaussian import Conditioned, tensor
from discovery_lab.sampler import sample_posterior
from discovery_lab.simulation import FAMILIES, Lab


def test_kernel_evidence_and_posterior_equal_gpytorchs():
    rng, numeric = np.random.default_rng(0), torch.zeros(3, dtype=torch.bool)
    x, new, y = tensor(rng.random((12, 3))), tensor(rng.random((5, 3))), tensor(rng.normal(size=12))
    hyper = priors.from_normals(tensor(rng.normal(size=(1, priors.dimension(3, 1)))), numeric, 0)
    matern, linear = (
        gpytorch.kernels.MaternKernel(2.5, ard_num_dims=3),
        gpytorch.kernels.LinearKernel(ard_num_dims=3),
    )
    matern.double().lengthscale, linear.double().variance = hyper.length, hyper.slope**2

    class Reference(gpytorch.models.ExactGP):
        def forward(self, x):
            covariance = matern(x).to_dense() + linear(x - 0.5).to_dense()
            return gpytorch.distributions.MultivariateNormal(
                0 * x[:, 0], covariance + hyper.rough**2 * torch.eye(len(x))
            )

    likelihood = gpytorch.likelihoods.GaussianLikelihood().double()
    likelihood.noise = tensor(0.05)
    model = Reference(x, y, likelihood)
    evidence = likelihood(model(x)).log_prob(y).item()
    expected = model.eval()(new)

    own, cross, prior = (
        kernels.surface_between(hyper, a, b, numeric)[0] for a, b in [(x, x), (x, new), (new, new)]
    )
    given_y = Conditioned(own + 0.05 * torch.eye(12, dtype=torch.float64), y)
    mean, covariance = given_y.joint(cross, prior)
    assert torch.allclose(mean, expected.mean, atol=1e-6)
    assert torch.allclose(covariance, expected.covariance_matrix, atol=1e-6)
    variance = kernels.truth_variance(hyper, new)[0] - priors.LEVEL_VARIANCE
    assert torch.allclose(given_y.marginals(cross, variance)[1], expected.variance, atol=1e-6)
    assert -given_y.misfit / 2 - given_y.half_log_det - 6 * np.log(2 * np.pi) == pytest.approx(
        evidence
    )

    model.set_train_data(x[1:], y[1:], strict=False)
    without = likelihood(model(x[:1] + 1e-12))
    residual, variance = given_y.left_out()
    assert (residual[0], variance[0]) == pytest.approx(
        ((y[0] - without.mean).item(), without.variance.item())
    )


@given(st.floats(-8, 8), st.floats(0.02, 1.98))
def test_the_warp_is_yeo_johnson_and_inverts(u, power):
    value, p = tensor([u]), tensor(power)
    g = warping.warp(value, p)
    slope = (warping.warp(value + 1e-6, p) - g) / 1e-6
    assert warping.unwarp(g, p).item() == pytest.approx(u, abs=1e-9)
    assert warping.log_slope(g, p).exp().item() == pytest.approx(slope.item(), rel=1e-4)
    if abs(u) <= warping.KNOT:
        assert g.item() == pytest.approx(stats.yeojohnson([u], power)[0], abs=1e-9)


def test_the_sampler_finds_a_known_posterior():
    centre, precision = np.array([2.0, -1, 0, 0, 0, 0]), np.array([100.0, 10, 1, 0, 0, 0])
    z = np.concatenate(
        [
            sample_posterior(
                lambda z: -((z - centre) ** 2) @ precision / 2, 6, np.random.default_rng(seed)
            )
            for seed in range(30)
        ]
    )
    np.testing.assert_allclose(z.mean(0), centre * precision / (1 + precision), atol=0.15)
    np.testing.assert_allclose(z.std(0), (1 + precision) ** -0.5, rtol=0.15)


@pytest.mark.parametrize("bar", [0.8, 2.4])
def test_bits_match_brute_force_on_a_tiny_library(bar):
    rng, x = np.random.default_rng(0), np.array([0.0, 0.2, 0.5, 1.0])
    mean, noise = np.array([0.6, 0.3, 0.0, -0.4]), 0.3
    covariance = np.exp(-((x[:, None] - x) ** 2) / 0.2)
    truth = rng.multivariate_normal(mean, covariance, 1_000_000)
    leaf = np.where((truth >= bar).any(1), (truth >= bar).argmax(1), 4)
    cuts = np.linspace(-4, 5, 60)
    expected = []
    for reading in (truth + noise * rng.normal(size=truth.shape)).T:
        table = np.histogram2d(leaf, np.digitize(reading, cuts), [np.arange(6), np.arange(62)])[
            0
        ] / len(leaf)
        expected.append(
            (
                special.entr(table.sum(0)).sum()
                + special.entr(table.sum(1)).sum()
                - special.entr(table).sum()
            )
            / np.log(2)
        )

    joint = Joint(
        tensor([[*mean, 0]]), tensor([np.pad(covariance, (0, 1))]), tensor([[noise**2] * 4])
    )
    runs = []
    for _ in range(10):
        worlds = hypotheses.imagine(joint, torch.arange(4), tensor([[bar]]), rng)
        fine = hypotheses.bits(worlds, joint.noise, tensor(cuts).expand(1, 4, -1), rng)
        edges = (joint.mean[0, :4, None] + tensor(hypotheses.BIN_EDGES)).tolist()
        coarse = hypotheses.bits(
            worlds, joint.noise, tensor([[sorted([*e, bar]) for e in edges]]), rng
        )
        runs.append([fine.numpy(), coarse.numpy(), np.full(4, worlds.chance_of_any)])
    fine, coarse, any_hit = np.mean(runs, 0)
    np.testing.assert_allclose(any_hit, (leaf < 4).mean(), rtol=0.05)
    np.testing.assert_allclose(fine, expected, rtol=0.1, atol=0.003)
    np.testing.assert_allclose(coarse, expected, rtol=0.25, atol=0.003)


def test_campaigns_in_simulated_labs_commit_rightly_with_honest_intervals():
    verdicts, covered = [], []
    for seed, family in enumerate([*FAMILIES] * 4):
        lab = Lab(family, seed)
        planner = lab.planner()
        *_, (results, status) = lab.campaign(planner, 6, 72)
        belief = planner.predict(results)
        verdicts.append(lab.verdict(status))
        covered.append(np.mean(abs(belief["mean"] - lab.truth) <= 2 * belief["sd"]))
    assert verdicts.count("commit") >= 15
    assert 0.88 < np.mean(covered) < 0.995
