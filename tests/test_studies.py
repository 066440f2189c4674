import gpytorch
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from discovery_lab import InputError
from discovery_lab.gaussian import tensor
from discovery_lab.studies import cartpole, derivatives, regret1d, slopes, wetlab


def test_probe_covariances_match_autograd():
    rng, length, trend = np.random.default_rng(0), tensor([[0.7, 1.3]]), tensor([0.4])

    def kernel(x, y):
        return (
            torch.exp(-(((x - y) / length[0]) ** 2).sum() / 2)
            + 0.4 * (1 + x @ y) ** 2
            + slopes.LEVEL_VARIANCE
        )

    def probed(function, probe):
        return probe[2] * function(probe[:2]) + torch.func.grad(function)(probe[:2]) @ probe[3:]

    probes = tensor(rng.normal(size=(4, 5)))
    expected = [
        [probed(lambda x, q=q: probed(lambda y: kernel(x, y), q), p) for q in probes]
        for p in probes
    ]
    np.testing.assert_allclose(slopes.covariance(probes, probes, length, trend)[0], expected)


def test_purchases_flip_with_the_prices_and_beat_the_baseline():
    for regime, cheap in [("cheap slopes", "d"), ("cheap values", "f")]:
        ours, baseline = (
            derivatives.trial("Branin", 0, regime, v) for v in ("cost-aware", "dear kind only")
        )
        assert ours["sequence"].count(cheap) >= 10
        assert cheap not in baseline["sequence"]
        assert ours["rmse"] < baseline["rmse"] / 2


@settings(max_examples=5)
@given(st.floats(1, 5), st.floats(1, 5), st.floats(0, 8))
def test_a_users_own_function_stays_within_budget(f, d, budget):
    calls = []

    def slope(x, direction):
        calls.append("d")
        return np.cos(float(x[0])) * float(direction[0])

    learned = slopes.learn(
        lambda x: calls.append("f") or np.sin(float(x[0])),
        [(0, 3)],
        {"f": f, "d": d},
        budget,
        [[0.5], [2.5]],
        slope=slope,
    )
    assert "".join(calls[2:]) == learned.sequence
    assert f * calls[2:].count("f") + d * calls.count("d") == pytest.approx(learned.spent)
    assert learned.spent <= budget
    assert learned.predict([[0.5]]).item() == pytest.approx(np.sin(0.5), abs=1e-3)
    with pytest.raises(InputError, match="prices"):
        slopes.learn(np.sin, [(0, 3)], {"f": 0}, budget, [[0.5], [2.5]])


def test_the_1d_posterior_matches_gpytorch():
    points, y = torch.tensor([10, 90, 90, 150]), tensor([0.01, -0.004, -0.0041, 0.007])
    posterior = regret1d.Posterior.prior(1)
    for point, reading in zip(points, y, strict=True):
        posterior = posterior.given(point[None], reading[None])
    kernel = gpytorch.kernels.RBFKernel().double()
    kernel.lengthscale = tensor(regret1d.LENGTH)

    class Reference(gpytorch.models.ExactGP):
        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(0 * x[:, 0], kernel(x))

    noise = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(tensor([1e-4] * 4))  # in signal units
    expected = Reference(regret1d.GRID[points], y / regret1d.SIGNAL, noise).eval()(regret1d.GRID)
    assert torch.allclose(
        regret1d.basis() @ posterior.weights[0] / regret1d.SIGNAL, expected.mean, atol=1e-6
    )
    assert torch.allclose(posterior.variance[0] / regret1d.SIGNAL**2, expected.variance, atol=1e-6)


def test_exploring_policies_beat_greedy_from_the_same_start():
    greedy, ucb, thompson = (
        regret1d.run_trials(policy, 40, 30, 0)[0] for policy in regret1d.POLICIES
    )
    assert (greedy[:, 0] == ucb[:, 0]).all()
    assert max(ucb[:, -1].mean(), thompson[:, -1].mean()) < greedy[:, -1].mean() / 4


def test_cartpole_masks_finished_episodes():
    weights = np.zeros((2, 72))
    weights[1, [20, 30, 51]] = 10, 3, 1  # push the way that the pole is falling
    fallen, balanced = cartpole.rewards(weights, np.random.default_rng(0))
    assert (fallen < 13, balanced) == (True, 200)


@pytest.mark.parametrize("name", cartpole.OPTIMISERS)
def test_cartpole_is_learned(name):
    run = cartpole.optimise(cartpole.Search(), name, 50, 0)
    assert run.solved
    assert run.final > 150 > run.average[0]


def test_a_pin_finds_the_needle_more_often():
    pinned, alone = (
        [wetlab.pin(seed, arm)["found"] for seed in range(6)] for arm in ("with a pin", "without")
    )
    assert sum(pinned) > sum(alone)
