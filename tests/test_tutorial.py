import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from gpytorch.mlls import ExactMarginalLogLikelihood
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import discovery_agent as agent
import thompson_extension

ROOT = Path(__file__).parents[1]
EXPECTED = json.loads((ROOT / "tests/tutorial_expected.json").read_text(encoding="utf-8"))
PLANS = [(case["policy"], case["seed"], case["noise_std"]) for case in EXPECTED]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a script's main() with small sizes, and put the settings back afterwards."""
    for name in filter(str.isupper, dir(agent)):
        monkeypatch.setattr(agent, name, getattr(agent, name))
    monkeypatch.chdir(tmp_path)

    def run(options, script=agent):
        small = "--replicates 4 --budget 2 --long-budget 3"
        monkeypatch.setattr(sys, "argv", ["script", *small.split(), *options.split()])
        script.main()

    return run


@pytest.fixture(scope="module")
def together():
    return agent.run_campaigns(PLANS, 8)


@pytest.mark.parametrize("number", range(18))
def test_standard_campaigns_match_alone_and_in_a_batch(number, together):
    regrets, coverage = agent.run_campaign(*PLANS[number])
    assert regrets.dtype == torch.float64
    assert regrets.tolist() == pytest.approx(EXPECTED[number]["regrets"], abs=1e-6)
    assert together.regrets[number].tolist() == pytest.approx(regrets.tolist())
    assert float(together.coverage[number]) == pytest.approx(coverage, abs=0.01)
    if PLANS[number] != ("ucb", 29, 0.15):  # its last pick is an 18-way tie
        assert coverage == pytest.approx(EXPECTED[number]["coverage"], abs=0.01)


def test_fit_and_summary_equal_botorchs_own():
    candidates = agent.build_candidate_library()
    truth, rows = agent.hidden_response(candidates), agent.get_initial_indices(candidates)
    assert (rows, int(truth.argmax())) == ([16, 34, 62, 80, 49], 175)
    generator = torch.Generator().manual_seed(3)
    values = [agent.observe(truth, row, 0.15, generator) for row in rows]
    model = agent.fit_surrogate(candidates, rows, values)
    untested = agent.available_indices(225, rows)
    mean, std = agent.posterior_summary(model, candidates, untested)
    reference = SingleTaskGP(candidates[rows], torch.stack(values).unsqueeze(-1))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(reference.likelihood, reference))
    posterior = reference.posterior(candidates[untested])
    assert type(model) is SingleTaskGP
    assert mean.shape == std.shape == (220,)
    assert torch.allclose(mean, posterior.mean[:, 0], atol=1e-5)
    assert torch.allclose(std, posterior.variance[:, 0].sqrt(), atol=1e-5)
    with pytest.raises(ValueError, match="unknown policy"):
        agent.propose_next("lucky", candidates, rows, values, generator)


def test_a_seed_depends_on_neither_neighbours_nor_the_global_generator():
    state = torch.get_rng_state()
    alone = agent.run_campaigns([("thompson", 3, 0.15)], 8)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(99)
    crowd = agent.run_campaigns([("ucb", 4, 0.05), ("thompson", 3, 0.15)], 8)
    assert torch.equal(alone.tested[0], crowd.tested[1])
    assert torch.equal(agent.run_campaign("thompson", 3, 0.15)[0], alone.regrets[0])


def test_replicate_seeds_share_no_stream(monkeypatch):
    monkeypatch.setattr(agent, "REPLICATES", 2500)
    seeds = agent.replicate_seeds()
    assert seeds[:3] == [3, 11, 29]
    assert len({*seeds, *(seed + 1000 for seed in seeds)}) == 5000


@given(st.integers(0, 50))
def test_interval_of_a_share_is_clopper_pearson(hits):
    estimate = agent.mean_interval((torch.arange(50) < hits).double(), 0, 1)
    exact = binomtest(hits, 50).proportion_ci()
    assert estimate == pytest.approx((hits / 50, exact.low, exact.high), abs=0.012)


def test_identical_seeds_still_leave_doubt():
    assert agent.mean_interval(torch.full((50,), 0.01), -0.45, 0.45).low < 0


def test_other_settings_reach_the_findings(run):
    agent.GRID_SIZE = 4
    run("--noise 0 --seeds 7 --budget 11 --beta 1 --output elsewhere")
    findings = Path("elsewhere/findings.md").read_text(encoding="utf-8")
    assert "12 of 12 campaigns had tested the best row" in findings
    assert "5 free rows of 16 and a budget of 11" in findings
    assert "nan" not in findings


def test_thompson_writes_its_comparison(run, capsys):
    run("", thompson_extension)
    assert "budget 3: **no clear winner**" in capsys.readouterr().out
    assert Path("outputs/thompson_vs_ucb.png").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [("--noise -0.1", "noise"), ("--noise nan", "noise"), ("--policies lucky", "lucky"),
     ("--budget 221", "220"), ("--budget x", "budget"), ("--output file/below", "cannot write"),
     ("--seeds 3 1003", "1000 apart")],
)  # fmt: skip
def test_bad_options_stop_with_one_line_before_computing(run, capsys, options, cause):
    Path("file").touch()
    with pytest.raises(SystemExit, match=cause) as stop:
        run(options)
    assert "\n" not in str(stop.value)
    assert capsys.readouterr().out == ""


def test_copied_out_alone_it_writes_the_committed_findings(tmp_path):
    shutil.copy(ROOT / "discovery_agent.py", tmp_path)
    command = [sys.executable, "discovery_agent.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    for name in ("regret_by_budget.png", "calibration.png", "findings.md"):
        assert f"Saved outputs/{name}" in printed.decode("ascii")
    ours, committed = ((d / "outputs/findings.md").read_text("utf-8") for d in (tmp_path, ROOT))
    # Another processor rounds differently, which can move a long campaign's late picks.
    digits = re.compile(r"[-+]?[\d.]+")
    assert digits.sub("#", ours) == digits.sub("#", committed)
    assert re.findall("- Noise.*", ours) == re.findall("- Noise.*", committed)
