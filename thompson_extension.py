"""One more policy for discovery_agent.py: Thompson sampling, compared with UCB.

UCB is optimistic everywhere by a fixed amount. Thompson sampling imagines one whole response
that fits the readings, and tests its best row: each row is tried as often as it may be the best.
"""

import warnings
from collections.abc import Sequence

import torch
from botorch.models import SingleTaskGP
from gpytorch.utils.warnings import NumericalWarning
from torch import Generator, Tensor

import discovery_agent as agent


@torch.no_grad()
def thompson_score(
    model: SingleTaskGP, candidates: Tensor, rows: Tensor, generators: Sequence[Generator]
) -> Tensor:
    """One joint posterior draw over the rows, from each campaign's own choice generator."""
    normals = [torch.randn(rows.shape[-1], generator=g, dtype=torch.float64) for g in generators]
    posterior = model.posterior(candidates[rows])
    with warnings.catch_warnings():  # neighbouring rows nearly coincide, so jitter is expected
        warnings.simplefilter("ignore", NumericalWarning)
        draw = posterior.rsample_from_base_samples(
            torch.Size([1]), torch.stack(normals).reshape(1, *rows.shape)
        )
    return draw.reshape(rows.shape)


agent.SCORES["thompson"] = thompson_score
agent.COLOURS["thompson"] = "#CC79A7"


def compare(results: agent.Results) -> str:
    """Thompson against each other policy, claiming only what the paired intervals support."""
    lines = [f"# Thompson sampling over {len(agent.replicate_seeds())} matched seeds", ""]
    for (policy, noise), other in results.items():
        if policy == "thompson":
            continue
        thompson = results["thompson", noise]
        for budget in sorted({agent.ADDITIONAL_BUDGET, agent.last_budget(results)}):
            gap = agent.regret_gap(thompson, other, budget)
            winner = "thompson" if gap.high < 0 else policy if gap.low > 0 else None
            lines += [
                f"- Noise {noise:g}, budget {budget}: "
                f"**{f'{winner} is ahead' if winner else 'no clear winner'}**.",
                f"  Regret of thompson minus {policy}: {gap.text('+.3f')}.",
                f"  Best row found: thompson {agent.found_best(thompson, budget)}, "
                f"{policy} {agent.found_best(other, budget)}.",
            ]
    return "\n".join([*lines, "", "Brackets are paired 95% intervals, on this one surface.", ""])


def main() -> None:
    agent.read_options(
        "Compare Thompson sampling with UCB.",
        POLICIES=("ucb",),
        NOISE_LEVELS=(max(agent.NOISE_LEVELS),),
    )
    rivals = [policy for policy in agent.POLICIES if policy != "thompson"] or ["ucb"]
    results = agent.benchmark(rivals, agent.NOISE_LEVELS)
    # A joint draw needs the covariance of every pair of rows, hence the width.
    results |= agent.benchmark(["thompson"], agent.NOISE_LEVELS, width=agent.GRID_SIZE**2)
    comparison = compare(results)
    print(f"\n{comparison}")
    agent.save(agent.plot_regret(results), agent.OUTPUT_DIR / "thompson_vs_ucb.png")
    figure = "\n![Regret by budget](thompson_vs_ucb.png)\n"
    agent.save(comparison + figure, agent.OUTPUT_DIR / "thompson_vs_ucb.md")


if __name__ == "__main__":
    main()
