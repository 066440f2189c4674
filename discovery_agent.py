"""A discovery agent that can afford only a few experiments.

A hidden response has two peaks, and the first five measurements all lie by the smaller one.
Three policies choose what to measure next. Does any of them find the taller peak in time?

Run `python discovery_agent.py`, then read outputs/findings.md. Sections 1 to 4 are one
campaign; the rest repeats it over many seeds and writes up what holds. In shape comments,
n counts tested rows, m counts rows to score, and `...` is empty for one campaign.
"""

import argparse
import itertools
import math
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import gpytorch
import torch
from botorch.models import SingleTaskGP
from botorch.optim.batched_lbfgs_b import fmin_l_bfgs_b_batched
from botorch.optim.utils.timeout import threadpool_limits
from matplotlib.figure import Figure
from torch import Generator, Tensor

# Settings. Edit them here, or override them on the command line (--help).
GRID_SIZE = 15  # levels per axis
INITIAL_DESIGNS = ((0.10, 0.10), (0.15, 0.30), (0.30, 0.15), (0.35, 0.35), (0.25, 0.25))  # free
ADDITIONAL_BUDGET = 8  # experiments that a policy may buy
SEEDS = (3, 11, 29)  # the standard seeds
NOISE_LEVELS = (0.05, 0.15)  # standard deviation of a reading
POLICIES = ("random", "greedy", "ucb")
UCB_BETA = 2.0  # standard deviations of optimism
REPLICATES = 50  # seeds behind each finding, the standard ones included
LONG_BUDGET = 24  # replicates run on to this budget, to see when the policies part
OUTPUT_DIR = Path("outputs")

COLOURS = {"random": "#E69F00", "greedy": "#009E73", "ucb": "#0072B2"}  # Okabe and Ito's palette


# 1. The laboratory -------------------------------------------------------------------------------


def build_candidate_library() -> Tensor:
    """Every experiment that could be run: a grid on the unit square, one row each."""
    levels = torch.linspace(0, 1, GRID_SIZE, dtype=torch.float64)
    return torch.cartesian_prod(levels, levels)  # [225, 2]


def hidden_response(candidates: Tensor) -> Tensor:
    """The truth. A policy sees it only through `observe`."""
    a, b = candidates.unbind(-1)
    local_peak = 0.85 * torch.exp(-((a - 0.25) ** 2 + (b - 0.25) ** 2) / 0.018)
    global_peak = 1.20 * torch.exp(-((a - 0.78) ** 2 + (b - 0.72) ** 2) / 0.012)
    ridge = 0.15 * torch.exp(-((a - b) ** 2) / 0.08)
    return local_peak + global_peak + ridge


def get_initial_indices(candidates: Tensor) -> list[int]:
    """The nearest free row to each initial design. A tie goes to the smallest a - b."""
    indices: list[int] = []
    for design in INITIAL_DESIGNS:
        distance = (candidates - candidates.new_tensor(design)).norm(dim=-1)
        distance[indices] = math.inf
        tied = distance <= distance.min() + 1e-9
        indices.append(int(torch.where(tied, candidates[:, 0] - candidates[:, 1], 2).argmin()))
    return indices


def available_indices(candidate_count: int, observed_indices: Sequence[int]) -> list[int]:
    """The untested rows, in ascending order."""
    return sorted(set(range(candidate_count)) - set(observed_indices))


def observe(truth: Tensor, index: int, noise_std: float, generator: Generator) -> Tensor:
    """Run one experiment: the true response plus Gaussian noise."""
    return truth[index] + noise_std * torch.randn((), generator=generator, dtype=truth.dtype)


def make_generators(seed: int) -> tuple[Generator, Generator]:
    """Separate streams for noise and choice, so that every policy meets the same noise."""
    return Generator().manual_seed(seed), Generator().manual_seed(seed + 1000)


# 2. The surrogate: a Gaussian process that stands in for the truth -------------------------------


def fit_surrogate(
    candidates: Tensor, observed_indices: Sequence[Any], observed_values: Sequence[Tensor]
) -> SingleTaskGP:
    """Fit BoTorch's default Gaussian process, from scratch, to the readings so far."""
    train_x = candidates[torch.as_tensor(observed_indices)]  # [..., n, 2]
    train_y = torch.stack([torch.as_tensor(y, dtype=train_x.dtype) for y in observed_values], -1)
    model = SingleTaskGP(train_x, train_y.unsqueeze(-1))  # standardises the readings itself
    maximise_likelihood(model)  # sets the noise, the mean and two length scales; see section 5
    return model.eval()


@torch.no_grad()
def posterior_summary(
    model: SingleTaskGP, candidates: Tensor, candidate_indices: Sequence[int] | Tensor
) -> tuple[Tensor, Tensor]:
    """Mean and standard deviation of the true response at the given rows.

    mean = prior + k' (K + noise I)^-1 (y - prior);  variance = 1 - k' (K + noise I)^-1 k.
    `model.posterior` gives the same, but first builds the covariance of every pair of rows.
    """
    prior = model.forward(model.train_inputs[0])
    root = torch.linalg.cholesky(model.likelihood(prior).covariance_matrix)  # [..., n, n]
    rows = candidates[torch.as_tensor(candidate_indices)]
    similarity = model.covar_module(model.train_inputs[0], rows).to_dense()  # [..., n, m]
    surprise = (model.train_targets - prior.mean).unsqueeze(-1)  # [..., n, 1]
    k, y = (torch.linalg.solve_triangular(root, z, upper=False) for z in (similarity, surprise))
    mean = prior.mean[..., :1] + (k * y).sum(-2)
    std = (1 - k.square().sum(-2)).clamp_min(0).sqrt()
    centre, scale = model.outcome_transform.means[..., 0], model.outcome_transform.stdvs[..., 0]
    return centre + scale * mean, scale * std  # [..., m] each, in the readings' own units


# 3. The policies ---------------------------------------------------------------------------------


def choose_random(
    candidate_count: int, observed_indices: Sequence[int], generator: Generator
) -> int:
    """Ignore the readings, and take any untested row."""
    untested = available_indices(candidate_count, observed_indices)
    return untested[int(torch.randperm(len(untested), generator=generator)[0])]


def greedy_score(model: SingleTaskGP, candidates: Tensor, rows: Tensor, _: object) -> Tensor:
    """Exploit: go where the model expects the most."""
    mean, _std = posterior_summary(model, candidates, rows)
    return mean


def ucb_score(model: SingleTaskGP, candidates: Tensor, rows: Tensor, _: object) -> Tensor:
    """Upper confidence bound: give uncertain rows the benefit of the doubt."""
    mean, std = posterior_summary(model, candidates, rows)
    return mean + UCB_BETA * std


# A policy that uses the model is a function that scores rows. Its last argument holds each
# campaign's choice generator, for policies that roll dice: see thompson_extension.py.
SCORES: dict[str, Callable[..., Tensor]] = {"greedy": greedy_score, "ucb": ucb_score}


def best_row(rows: Tensor, scores: Tensor) -> Tensor:
    """The row with the top score. Rows far from all data tie; the first of them wins."""
    tied = scores >= scores.amax(-1, keepdim=True) - 1e-12
    return rows.gather(-1, tied.int().argmax(-1, keepdim=True)).squeeze(-1)


def propose_next(
    policy: str,
    candidates: Tensor,
    observed_indices: list[int],
    observed_values: list[Tensor],
    choice_generator: Generator,
) -> int:
    """The row that `policy` would test next."""
    if policy == "random":
        return choose_random(len(candidates), observed_indices, choice_generator)
    if policy not in SCORES:
        raise ValueError(f"unknown policy {policy!r}: choose from random, {', '.join(SCORES)}")
    model = fit_surrogate(candidates, observed_indices, observed_values)
    untested = torch.tensor(available_indices(len(candidates), observed_indices))
    scores = SCORES[policy](model, candidates, untested, [choice_generator])
    return int(best_row(untested, scores))


# 4. One campaign ---------------------------------------------------------------------------------


def simple_regret(truth: Tensor, observed_indices: Sequence[int]) -> float:
    """How far the best row tested falls short of the best row there is."""
    return float(truth.max() - truth[list(observed_indices)].max())


def is_covered(model: SingleTaskGP, candidates: Tensor, truth: Tensor) -> Tensor:
    """For each row, whether the truth lies within two standard deviations of the mean."""
    mean, std = posterior_summary(model, candidates, range(len(candidates)))
    return (truth - mean).abs() <= 2 * std


def two_sigma_coverage(model: SingleTaskGP, candidates: Tensor, truth: Tensor) -> float:
    """The share of rows covered. Honest error bars cover about 95%."""
    return float(is_covered(model, candidates, truth).double().mean())


def run_campaign(policy: str, seed: int, noise_std: float) -> tuple[Tensor, float]:
    """Propose, measure, repeat. Gives the regret at each budget from 0, and the coverage."""
    candidates = build_candidate_library()
    truth = hidden_response(candidates)
    noise_generator, choice_generator = make_generators(seed)

    observed_indices = get_initial_indices(candidates)
    observed_values = [observe(truth, i, noise_std, noise_generator) for i in observed_indices]
    regrets = [truth.new_tensor(simple_regret(truth, observed_indices))]

    for _ in range(ADDITIONAL_BUDGET):
        next_index = propose_next(
            policy, candidates, observed_indices, observed_values, choice_generator
        )
        observed_indices.append(next_index)
        observed_values.append(observe(truth, next_index, noise_std, noise_generator))
        regrets.append(truth.new_tensor(simple_regret(truth, observed_indices)))

    model = fit_surrogate(candidates, observed_indices, observed_values)
    coverage = two_sigma_coverage(model, candidates, truth)
    return torch.tensor(regrets), coverage


# 5. Many campaigns at once: the same functions, with a leading axis of campaigns -----------------


class FitLoss(gpytorch.ExactMarginalLogLikelihood):
    """Minus the exact log marginal likelihood and BoTorch's log priors, per reading."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return -super().forward(self.model.forward(x), y)


@contextmanager
def one_thread() -> Iterator[None]:
    """On matrices this small, threads only wait for one another."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def maximise_likelihood(model: SingleTaskGP) -> None:
    """Find the fit that BoTorch's `fit_gpytorch_mll(mll)` finds, by the same L-BFGS-B.

    That one-liner is the call to use in your own work. Here many campaigns share a model, and
    it would keep evaluating those that have converged, and restart them all if one stalled.
    """
    y = model.train_targets.reshape(-1, model.train_targets.shape[-1])  # [campaigns, n]
    x = model.train_inputs[0].reshape(*y.shape, -1)
    single = SingleTaskGP(x[0], y[0].unsqueeze(-1))  # lends its formulas, bounds and start
    loss = FitLoss(single.likelihood, single)
    names, starts, constraints = zip(*loss.named_parameters_and_constraints(), strict=True)
    sizes = [start.numel() for start in starts]

    def loss_and_gradient(values: Any, batch_indices: list[int]) -> tuple[Any, Any]:
        flat, active = torch.tensor(values, requires_grad=True), torch.tensor(batch_indices)
        parts = zip(names, flat.split(sizes, -1), starts, strict=True)
        trial = {name: part.reshape(-1, *start.shape) for name, part, start in parts}
        losses = torch.func.functional_call(loss, trial, (x[active], y[active]))
        return losses.detach().numpy(), torch.autograd.grad(losses.sum(), flat)[0].numpy()

    start = torch.nn.utils.parameters_to_vector(starts).detach().expand(len(y), -1).numpy()
    floors = [None if rule is None else float(rule.lower_bound) for rule in constraints]
    bounds = [(low, None) for low, size in zip(floors, sizes, strict=True) for _ in range(size)]
    with one_thread(), threadpool_limits(1), gpytorch.settings.lazily_evaluate_kernels(False):
        best, *_ = fmin_l_bfgs_b_batched(loss_and_gradient, start, bounds, pass_batch_indices=True)
    for parameter, fit in zip(model.parameters(), torch.tensor(best).split(sizes, -1), strict=True):
        parameter.data = fit.reshape(parameter.shape)


class Outcomes(NamedTuple):
    """One entry per campaign. The last three are taken at ADDITIONAL_BUDGET."""

    tested: Tensor  # [campaigns, 5 + budget] rows, in the order tested
    regrets: Tensor  # [campaigns, 1 + budget]
    recommended_regret: Tensor  # of the tested row that the model rates highest
    coverage: Tensor
    optimum_covered: Tensor


Results = dict[tuple[str, float], Outcomes]  # by policy and noise level


@one_thread()
def run_campaigns(plans: Sequence[tuple[str, int, float]], budget: int) -> Outcomes:
    """`run_campaign` for each (policy, seed, noise level), all in step with one another."""
    candidates = build_candidate_library()
    truth, count = hidden_response(candidates), len(candidates)
    policies, seeds, noises = zip(*plans, strict=True)
    noise_generators, choice_generators = zip(*map(make_generators, seeds), strict=True)
    tested: list[list[int]] = [[] for _ in plans]
    values: list[Tensor] = []  # a tensor of every campaign's reading, per step

    def measure(rows: list[int]) -> None:
        runs = zip(rows, noises, noise_generators, strict=True)
        values.append(torch.stack([observe(truth, *run) for run in runs]))
        for history, row in zip(tested, rows, strict=True):
            history.append(row)

    for row in get_initial_indices(candidates):
        measure([row] * len(plans))
    for step in range(budget + 1):
        if step == ADDITIONAL_BUDGET or (step < budget and set(policies) != {"random"}):
            model = fit_surrogate(candidates, tested, values)
        if step == ADDITIONAL_BUDGET:
            so_far = torch.tensor(tested)
            recommended = best_row(so_far, posterior_summary(model, candidates, so_far)[0])
            covered = is_covered(model, candidates, truth).double()
            print(".", end="", flush=True)
        if step < budget:
            free = torch.ones(len(plans), count).scatter(1, torch.tensor(tested), 0)
            untested = free.nonzero()[:, 1].reshape(len(plans), -1)
            picks = {
                p: best_row(untested, SCORES[p](model, candidates, untested, choice_generators))
                for p in sorted(set(policies) - {"random"})
            }
            campaigns = enumerate(zip(policies, tested, choice_generators, strict=True))
            measure([int(picks[p][i]) if p in picks else choose_random(count, history, generator)
                     for i, (p, history, generator) in campaigns])  # fmt: skip
            print(".", end="", flush=True)

    rows = torch.tensor(tested)
    regrets = truth.max() - truth[rows].cummax(-1).values[:, len(INITIAL_DESIGNS) - 1 :]
    shortfall = truth.max() - truth[recommended]
    return Outcomes(rows, regrets, shortfall, covered.mean(-1), covered[:, truth.argmax()])


def replicate_seeds() -> list[int]:
    """SEEDS and more. Seeds 1,000 apart would share a stream: see `make_generators`."""
    taken = {seed + shift for seed in SEEDS for shift in (-1000, 0, 1000)}
    spare = (seed for seed in itertools.count() if seed % 2000 < 1000 and seed not in taken)
    return [*SEEDS, *itertools.islice(spare, max(0, REPLICATES - len(SEEDS)))]


def benchmark(policies: Sequence[str], noise_levels: Sequence[float], width: int = 0) -> Results:
    """Replicate each policy at each noise level on the same seeds.

    Campaigns run in chunks to bound memory. One takes about rows x `width` numbers.
    """
    seeds, count = replicate_seeds(), GRID_SIZE**2
    budget = min(max(LONG_BUDGET, ADDITIONAL_BUDGET), count - len(INITIAL_DESIGNS))
    size = max(1, min(256, 4_000_000 // (count * max(width, 2 * budget))))
    results: Results = {}
    for _, group in itertools.groupby(policies, key=SCORES.__contains__):  # random fits only once
        keys = list(itertools.product(group, noise_levels))
        plans = [(policy, seed, noise) for policy, noise in keys for seed in seeds]
        chunks = []
        for first in range(0, len(plans), size):
            chunk = plans[first : first + size]
            names = ", ".join(dict.fromkeys(plan[0] for plan in chunk))
            print(f"Replicating {names} ({first + len(chunk)} of {len(plans)}) ", end="")
            chunks.append(run_campaigns(chunk, budget))
            print()
        columns = [torch.cat(column).split(len(seeds)) for column in zip(*chunks, strict=True)]
        results |= {key: Outcomes(*parts) for key, *parts in zip(keys, *columns, strict=True)}
    return results


# 6. What the replicates support ------------------------------------------------------------------


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def text(self, style: str = ".3f") -> str:
        return f"{self.mean:{style}} [{self.low:{style}}, {self.high:{style}}]"


@one_thread()
def mean_interval(values: Tensor, floor: float, ceiling: float) -> Estimate:
    """A mean with Gaffke's 95% interval, for values that must lie from floor to ceiling.

    Most seeds end on the same regret, so a t interval or a bootstrap would shrink to nothing
    and forget the rare seed that finds the peak. This one weights the seeds at random together
    with one more, as extreme as can be. For a share it equals Clopper and Pearson's interval.
    """
    distinct, counts = values.double().unique(return_counts=True)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        concentration = torch.cat([counts.double(), distinct.new_ones(1)])
        weights = torch.distributions.Dirichlet(concentration).sample((2000,))
    seen, unseen = weights[:, :-1] @ distinct, weights[:, -1]
    low, high = (seen + unseen * floor).quantile(0.025), (seen + unseen * ceiling).quantile(0.975)
    return Estimate(float(values.double().mean()), float(low), float(high))


def regret_at(outcomes: Outcomes, budget: int) -> Estimate:
    return mean_interval(outcomes.regrets[:, budget], 0, float(outcomes.regrets[0, 0]))


def regret_gap(first: Outcomes, second: Outcomes, budget: int) -> Estimate:
    """First minus second, seed by seed. Below zero favours the first."""
    start = float(first.regrets[0, 0])
    return mean_interval(first.regrets[:, budget] - second.regrets[:, budget], -start, start)


def clear_winner(results: Results, noise: float, budget: int) -> str | None:
    """The policy whose paired interval against every other lies below zero, if there is one."""
    rivals = {policy: outcomes for (policy, level), outcomes in results.items() if level == noise}
    leader = min(rivals, key=lambda policy: float(rivals[policy].regrets[:, budget].mean()))
    gaps = [regret_gap(rivals[leader], rivals[p], budget) for p in rivals if p != leader]
    return leader if gaps and all(gap.high < 0 for gap in gaps) else None


def last_budget(results: Results) -> int:
    return next(iter(results.values())).regrets.shape[1] - 1


def who_pulls_ahead(results: Results, noise: float) -> str:
    """Name the first budget from which one policy stays the clear winner to the end."""
    budget = last = last_budget(results)
    winner = clear_winner(results, noise, last)
    if winner is None:
        return f"no policy is clearly ahead at {last} experiments"
    while clear_winner(results, noise, budget - 1) == winner:
        budget -= 1
    return f"{winner} pulls clearly ahead at {budget} experiments and is still ahead at {last}"


def found_best(outcomes: Outcomes, budget: int) -> str:
    return f"{int((outcomes.regrets[:, budget] == 0).sum())} of {len(outcomes.regrets)}"


# 7. Figures and findings -------------------------------------------------------------------------


def panels(count: int, title: str, **options: Any) -> tuple[Figure, list[Any]]:
    figure = Figure(figsize=(max(7.5, 3.8 * count + 1), 4), dpi=120, layout="constrained")
    figure.suptitle(title, fontsize=11)
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


def save(content: Figure | str, path: Path) -> None:
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8", newline="\n")
    else:
        content.savefig(path)
    print(f"Saved {path.as_posix()}")


def plot_regret(results: Results) -> Figure:
    noises = list(dict.fromkeys(noise for _, noise in results))
    title = f"Mean regret over {len(replicate_seeds())} seeds. Bands: 95% intervals of the mean"
    figure, axes = panels(len(noises), title, sharey=True)
    budgets = range(last_budget(results) + 1)
    for (policy, noise), outcomes in results.items():
        mean, low, high = zip(*(regret_at(outcomes, budget) for budget in budgets), strict=True)
        axis = axes[noises.index(noise)]
        axis.plot(budgets, mean, color=COLOURS[policy], label=policy)
        axis.fill_between(budgets, low, high, color=COLOURS[policy], alpha=0.18, linewidth=0)
    for axis, noise in zip(axes, noises, strict=True):
        axis.axvline(ADDITIONAL_BUDGET, color="grey", ls=":", label=f"budget {ADDITIONAL_BUDGET}")
        axis.set(title=f"noise {noise:g}", xlabel="experiments bought", xlim=(0, budgets[-1]))
        axis.locator_params(axis="x", integer=True)
    axes[0].set(ylabel="simple regret (lower is better)", ylim=(0, None))
    axes[0].legend(loc="lower left")
    return figure


def plot_calibration(results: Results) -> Figure:
    title = f"Is the truth within two deviations at budget {ADDITIONAL_BUDGET}? With 95% intervals"
    figure, axes = panels(2, title, sharey=True)
    for (policy, noise), outcomes in results.items():
        x = NOISE_LEVELS.index(noise) + (POLICIES.index(policy) + 0.5) / len(POLICIES) / 2 - 0.25
        for axis, shares in zip(axes, (outcomes.coverage, outcomes.optimum_covered), strict=True):
            mean, low, high = (100 * value for value in mean_interval(shares, 0, 1))
            label = policy if noise == NOISE_LEVELS[0] else None
            axis.plot([x, x], [low, high], color=COLOURS[policy])
            axis.plot(x, mean, "o", color=COLOURS[policy], label=label)
    for axis, where in zip(axes, ("over the whole grid", "at the optimum"), strict=True):
        axis.axhline(95, color="grey", ls="--", label="nominal 95%")
        axis.set_xticks(range(len(NOISE_LEVELS)), [f"noise {noise:g}" for noise in NOISE_LEVELS])
        axis.set(title=where, ylim=(-4, 104), xlim=(-0.5, len(NOISE_LEVELS) - 0.5))
    axes[0].set(ylabel="covered (%)")
    axes[0].legend(loc="lower left")
    return figure


def plot_samples(results: Results) -> Figure:
    noise, candidates = max(NOISE_LEVELS), build_candidate_library()
    truth = hidden_response(candidates)
    title = f"Where each policy sampled (seed {SEEDS[0]}, noise {noise:g})\nSquares: free start. "
    title += f"Discs: the first {ADDITIONAL_BUDGET}. Rings: later ones. Star: the best row"
    figure, axes = panels(len(POLICIES), title, sharey=True)
    a, b, surface = torch.stack([*candidates.T, truth]).reshape(3, GRID_SIZE, -1).numpy()
    cuts = [len(INITIAL_DESIGNS), len(INITIAL_DESIGNS) + ADDITIONAL_BUDGET]
    for axis, policy in zip(axes, POLICIES, strict=True):
        shading = axis.pcolormesh(a, b, surface, cmap="Greys", vmin=0)
        start, early, late = candidates[results[policy, noise].tested[0]].tensor_split(cuts)
        axis.plot(*start.T, "s", color="white", mec="black", ms=5)
        axis.plot(*early.T, "o", color=COLOURS[policy], mec="white", ms=10)
        axis.plot(*late.T, "o", color=COLOURS[policy], mfc="none", mew=1.8, ms=10)
        axis.plot(*candidates[truth.argmax()], "*", color="white", ms=8)
        axis.set(title=policy, xlabel="a", ylabel="b", aspect="equal")
    figure.colorbar(shading, ax=axes, label="true response")
    return figure


def plot_results(results: Results) -> None:
    save(plot_regret(results), OUTPUT_DIR / "regret_by_budget.png")
    save(plot_calibration(results), OUTPUT_DIR / "calibration.png")
    save(plot_samples(results), OUTPUT_DIR / "sampling_map.png")


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def standard_seeds_verdict(results: Results, noise: float) -> str:
    """What a reader of the standard seeds alone would conclude, and whether it holds."""
    finals = {p: results[p, noise].regrets[: len(SEEDS), ADDITIONAL_BUDGET] for p in POLICIES}
    means = {policy: round(float(final.mean()), 9) for policy, final in finals.items()}
    lowest = [policy for policy in POLICIES if means[policy] == min(means.values())]
    found = sum(int((final == 0).sum()) for final in finals.values())
    winner = clear_winner(results, noise, ADDITIONAL_BUDGET)
    verdict = "holds up" if [winner] == lowest else "does not hold up"
    lead = f"{' and '.join(lowest)}, tied" if lowest[1:] else f"{lowest[0]}, which {verdict}"
    return (
        f"- Noise {noise:g}: {', '.join(f'{p} {mean:.3f}' for p, mean in means.items())}. "
        f"{found} of these {len(SEEDS) * len(POLICIES)} campaigns tested the best row. Lowest: "
        f"{lead} (all seeds: {f'{winner} wins' if winner else 'no clear winner'})."
    )


def write_findings(results: Results) -> None:
    budget, last, seeds = ADDITIONAL_BUDGET, last_budget(results), replicate_seeds()
    truth = hidden_response(build_candidate_library())
    everything = Outcomes(*map(torch.cat, zip(*results.values(), strict=True)))
    winners = {noise: clear_winner(results, noise, budget) for noise in NOISE_LEVELS}
    wins = "; ".join(f"{w or 'no policy'} clearly wins at noise {n:g}" for n, w in winners.items())
    later = " ".join(f"At noise {n:g}, {who_pulls_ahead(results, n)}." for n in NOISE_LEVELS)
    scores = [
        [f"{noise:g}", policy, regret_at(run, budget).text(), found_best(run, budget),
         mean_interval(run.recommended_regret, 0, float(truth.max() - truth.min())).text(".2f"),
         f"{run.coverage.mean():.0%}", f"{run.optimum_covered.mean():.0%}", found_best(run, last)]
        for noise in NOISE_LEVELS for policy in POLICIES for run in [results[policy, noise]]
    ]  # fmt: skip
    columns = ["noise", "policy", "final regret", "best row found", "regret of recommended row"]
    columns += ["grid covered", "optimum covered", f"best row found by {last}"]
    gaps = [
        [f"{a} minus {b}"]
        + [regret_gap(results[a, n], results[b, n], budget).text("+.3f") for n in NOISE_LEVELS]
        for a, b in itertools.combinations(POLICIES, 2)
    ]
    standard = "\n".join(standard_seeds_verdict(results, noise) for noise in NOISE_LEVELS)
    text = f"""# Findings

**With {budget} experiments, {wins if any(winners.values()) else "there is no clear winner"}.**
By then {found_best(everything, budget)} campaigns had tested the best row. {later}

![Regret by budget](regret_by_budget.png)

Each policy had {len(INITIAL_DESIGNS)} free rows of {len(truth)} and a budget of {budget}, \
run on to {last}, at noise {" and ".join(f"{noise:g}" for noise in NOISE_LEVELS)}, on the same \
{len(seeds)} seeds ({", ".join(map(str, SEEDS))} among them). UCB's beta is {UCB_BETA:g}. Regret \
is the best true response minus the best one tested; it starts at {everything.regrets[0, 0]:.3f}.

## At budget {budget}

{table(columns, scores)}

{table(["paired difference in regret", *(f"noise {n:g}" for n in NOISE_LEVELS)], gaps)}

Brackets are 95% intervals that allow for a rare outcome which no seed showed (Gaffke's method). \
A clear winner's paired intervals all exclude zero. Regret credits a tested row even if noise hid \
its worth; the recommended row is the tested one that the model rates highest.

## The standard seeds alone ({", ".join(map(str, SEEDS))}): mean final regret

{standard}

![Where each policy sampled](sampling_map.png)

## Read regret and coverage together

Regret says whether the search got there; coverage says whether the model knows what it does not \
know. A lucky pick gives low regret with a wrong model, and a flat background gives high coverage \
with a missed peak. Here the mean plus or minus two deviations held the truth on \
{everything.coverage.mean():.0%} of the grid, and at the optimum in \
{everything.optimum_covered.mean():.0%} of campaigns, against a nominal 95%.

![Calibration](calibration.png)

This is one synthetic surface with independent Gaussian noise. It does not validate laboratory \
performance, where prices differ, plates share errors and runs fail.
"""
    save(text, OUTPUT_DIR / "findings.md")


# 8. The command line -----------------------------------------------------------------------------


def read_options(description: str, **defaults: Any) -> None:
    """Override the settings at the top, and stop on a bad one before any computing."""
    parser = argparse.ArgumentParser(description=description)
    parser.error = lambda message: sys.exit(f"error: {message}")  # type: ignore[method-assign]
    for flag, name, kind, meaning in [
        ("--seeds", "SEEDS", int, "the standard seeds; the first is the one to debug"),
        ("--replicates", "REPLICATES", int, "how many seeds in all"),
        ("--budget", "ADDITIONAL_BUDGET", int, "experiments that a policy may buy"),
        ("--long-budget", "LONG_BUDGET", int, "how far the replicates run on"),
        ("--noise", "NOISE_LEVELS", float, "standard deviations of a reading"),
        ("--policies", "POLICIES", str, "the policies to compare"),
        ("--beta", "UCB_BETA", float, "UCB's standard deviations of optimism"),
        ("--output", "OUTPUT_DIR", Path, "the folder to write to"),
    ]:
        default = defaults.get(name, globals()[name])
        nargs = "+" if isinstance(default, tuple | list) else None
        parser.add_argument(flag, dest=name, type=kind, nargs=nargs, default=default,
                            help=f"{meaning} (default: %(default)s)")  # fmt: skip
    for name, value in vars(parser.parse_args()).items():
        globals()[name] = tuple(dict.fromkeys(value)) if isinstance(value, list) else value

    room, known = GRID_SIZE**2 - len(INITIAL_DESIGNS), ["random", *SCORES]
    for fine, problem in [
        (all(0 <= n <= 1e6 for n in NOISE_LEVELS), "each noise level must be from 0 to 1e6"),
        (0 <= UCB_BETA < math.inf, "beta must be zero or more"),
        (set(POLICIES) <= set(known), f"unknown policy in {POLICIES}: use {', '.join(known)}"),
        (1 <= ADDITIONAL_BUDGET <= room, f"the budget must be from 1 to the {room} untested rows"),
        (min(REPLICATES, LONG_BUDGET) >= 1, "replicates and the long budget must be at least 1"),
        (all(0 <= seed < 2**31 for seed in SEEDS), "each seed must be from 0 to 2147483647"),
        (all(seed + 1000 not in SEEDS for seed in SEEDS), "seeds 1000 apart would share a stream"),
    ]:
        if not fine:
            parser.error(problem)
    try:
        OUTPUT_DIR.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=OUTPUT_DIR).close()
    except OSError as error:
        parser.error(f"cannot write to {OUTPUT_DIR}: {error.strerror}")


def main() -> None:
    read_options("Compare random, greedy and UCB search on a hidden two-peak response.")
    seed, noise_std = SEEDS[0], max(NOISE_LEVELS)
    for policy in POLICIES:  # one at a time: these are the campaigns to step through
        regrets, coverage = run_campaign(policy, seed, noise_std)
        print(f"Seed {seed}, noise {noise_std:g}, {policy}: regret {regrets[0]:.3f} -> "
              f"{regrets[-1]:.3f}, coverage {coverage:.0%}", flush=True)  # fmt: skip
    results = benchmark(POLICIES, NOISE_LEVELS)
    plot_results(results)
    write_findings(results)


if __name__ == "__main__":
    main()
