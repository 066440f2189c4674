"""A backtest's table and figure."""

from pathlib import Path

import numpy as np
import pandas as pd

from discovery_lab import figures

HEADER = ["policy", "found a hit", "experiments", "money"]


def summary(runs: pd.DataFrame) -> list[list[str]]:
    lines = []
    for policy, part in runs.groupby("policy", sort=False):
        money = figures.interval(part["money"])
        style = ".0f" if money.mean >= 100 else ".3g"
        found, experiments = (
            f"{part['found'].sum()} of {len(part)}",
            figures.interval(part["experiments"]),
        )
        lines.append([str(policy), found, experiments.text(".1f"), money.text(style)])
    return lines


def write(runs: pd.DataFrame, setup: str, folder: Path) -> Path:
    figure, axes = figures.panels(2, "How soon each policy bought a hit", sharey=True)
    for axis, measure in zip(axes, ("experiments", "money"), strict=True):
        for policy, part in runs.groupby("policy", sort=False):
            costs = [0, *np.sort(part[measure][part["found"]]), runs[measure].max()]
            shares = np.append(np.arange(len(costs) - 1), len(costs) - 2) / len(part)
            axis.step(
                costs,
                100 * shares,
                where="post",
                linestyle="--" if policy == "random" else "-",  # its colour is near pursuit's
                label=policy,
                color=figures.POLICY_COLOURS.get(str(policy)),
            )
        axis.set(xlabel=measure, xlim=(0, None), ylim=(0, 102))
    axes[0].set(ylabel="seeds with a hit (%)")
    axes[1].legend(loc="lower right")
    figure.savefig(folder / "backtest.png")
    parts = ["# Backtest", setup, figures.table(HEADER, summary(runs)), "![Hits](backtest.png)\n"]
    (folder / "backtest.md").write_text("\n\n".join(parts), encoding="utf-8", newline="\n")
    return folder / "backtest.md"
