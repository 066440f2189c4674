"""Buy a value or a slope? The policy of slopes.py, under two sets of prices."""

import math
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import Tensor

from discovery_lab import figures
from discovery_lab.parallel import run_jobs
from discovery_lab.studies.slopes import learn, local_share

BUDGET = 20
START = [
    (4.952944, 8.838537),
    (3.338920, 14.446885),
    (-2.527718, 0.563716),
    (-1.770035, 5.170277),
    (7.540736, 9.330322),
]
REGIMES = {"cheap slopes": {"f": 10, "d": 1}, "cheap values": {"f": 1, "d": 10}}
PUBLISHED = {"cheap slopes": 22.10, "cheap values": 1.80}  # JetGP's documentation, cost-aware
VARIANTS: dict[str, dict[str, Any]] = {
    "cost-aware": {},
    "dear kind only": {},
    "no trend": {"with_trend": False},
    "published rule": {"rule": local_share},
    "neither": {"with_trend": False, "rule": local_share},
}


def branin(x: Tensor) -> Tensor:
    a, b = x.unbind(-1)
    valley = b - 5.1 * a**2 / (4 * math.pi**2) + 5 * a / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * torch.cos(a) + 10


def franke(x: Tensor) -> Tensor:
    a, b = (9 * x).unbind(-1)
    return (
        0.75 * torch.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * torch.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * torch.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * torch.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def camel(x: Tensor) -> Tensor:
    a, b = x.unbind(-1)
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


FUNCTIONS = {
    "Branin": (branin, [(-5.0, 10.0), (0.0, 15.0)]),
    "Franke": (franke, [(0.0, 1.0), (0.0, 1.0)]),
    "six-hump camel": (camel, [(-2.0, 2.0), (-1.0, 1.0)]),
}


def trial(name: str, design: int, regime: str, variant: str) -> dict[str, Any]:
    """Design 0 is the published start; the others are five random points."""
    (function, bounds), prices = FUNCTIONS[name], REGIMES[regime]
    low, high = np.transpose(bounds)
    start = np.random.default_rng(design).uniform(low, high, (5, 2)) if design else START
    if variant == "dear kind only":
        prices = {kind: price for kind, price in prices.items() if price == max(prices.values())}
    learned = learn(function, bounds, prices, BUDGET, start, **VARIANTS[variant])
    grid = torch.cartesian_prod(
        *(torch.linspace(*ends, 18, dtype=torch.float64) for ends in bounds)
    )
    error = float((learned.predict(grid) - function(grid)).square().mean().sqrt())
    return {
        "function": name,
        "design": design,
        "regime": regime,
        "variant": variant,
        "sequence": learned.sequence,
        "rmse": error,
    }


def shorten(sequence: str) -> str:
    runs = [(kind, len(list(run))) for kind, run in groupby(sequence)]
    return "".join(
        kind * count if count < 12 else f"{kind} x {count} " for kind, count in runs
    ).strip()


def plot(main: pd.DataFrame) -> Figure:
    figure, axes = figures.panels(
        2, f"Branin-Hoo after a budget of {BUDGET}. Purchases: f is a value, d a slope", sharey=True
    )
    for axis, (regime, prices) in zip(axes, REGIMES.items(), strict=True):
        pair = main.loc[regime].loc[["cost-aware", "dear kind only"]]
        names = ["cost-aware", "values only" if prices["f"] > prices["d"] else "slopes only"]
        drawn = axis.bar(names, pair["rmse"], color=[figures.BLUE, figures.ORANGE])
        labels = [f"{shorten(s)}\n{e:.2f}" for s, e in pair[["sequence", "rmse"]].to_numpy()]
        axis.bar_label(drawn, labels, padding=14)
        axis.axhline(PUBLISHED[regime], color=figures.GREY, ls=":", label="published cost-aware")
        axis.set(title=f"{regime}: f costs {prices['f']}, d costs {prices['d']}")
    axes[0].set(ylabel="RMSE", ylim=(0, 1.35 * main["rmse"].max()))
    axes[0].legend(loc="upper left")
    return figure


def headline(regime: str, main: pd.DataFrame) -> str:
    ours, baseline = main.loc[regime].loc[["cost-aware", "dear kind only"]].to_dict("records")
    cheap = min(REGIMES[regime], key=REGIMES[regime].__getitem__)
    return (
        f"- **With {regime}**, {ours['sequence'].count(cheap)} of its {len(ours['sequence'])} "
        f"purchases are of the cheap kind ({shorten(ours['sequence'])}). Its RMSE of "
        f"{ours['rmse']:.2f} {'beats' if ours['rmse'] < baseline['rmse'] else 'does not beat'} "
        f"the dear kind alone ({baseline['rmse']:.2f}), and is "
        f"{'at most' if ours['rmse'] <= PUBLISHED[regime] / 2 else 'more than'} half the "
        f"published {PUBLISHED[regime]:.2f}."
    )


def study(designs: int, jobs: int) -> tuple[str, Figure]:
    plans = [
        (name, design, regime, variant)
        for name in FUNCTIONS
        for design in range(name != "Branin", designs + 1)
        for regime in REGIMES
        for variant in list(VARIANTS)[: 5 if name == "Branin" else 3]
    ]
    runs = pd.DataFrame(run_jobs(trial, plans, jobs=jobs, label="Learning"))
    main = runs[runs["design"] == 0].set_index(["regime", "variant"])
    errors = runs[runs["design"] > 0].pivot_table(
        "rmse", ["function", "regime", "design"], "variant", sort=False
    )
    medians = [
        ["Branin, published start", r, *(f"{e:.3g}" for e in main.loc[r, "rmse"])] for r in REGIMES
    ]
    gains = []
    for case, part in errors.groupby(["function", "regime"], sort=False):
        medians.append(
            [*case, *("" if np.isnan(e) else f"{e:.3g}" for e in part.median()[list(VARIANTS)])]
        )
        ratios = (np.log(part[v] / part["cost-aware"]) for v in list(VARIANTS)[1:4])
        gains.append(
            [
                *case,
                *(
                    ""
                    if r.isna().all()
                    else figures.Estimate(*np.exp(figures.interval(r))).text(".2f")
                    for r in ratios
                ),
            ]
        )
    text = "\n\n".join(
        [
            "# Buy a value or a slope?",
            "\n".join(headline(regime, main) for regime in REGIMES),
            "The *rule* buys whatever most lowers the variance over the whole box, per price. "
            "The *model* adds a quadratic trend, weighted by the data, to a squared exponential. "
            "The published figures (JetGP's documentation) use no trend, and score each purchase "
            "by its own remaining share of variance.",
            f"## RMSE: the published start, then medians over {designs} random starts",
            figures.table(["function", "prices", *VARIANTS], medians),
            "## Where the gain comes from\n\nHow many times larger the error is without each part: "
            "geometric means over the same starts, with 95% intervals. Above 1, the part helps.",
            figures.table(
                ["function", "prices", "the cheap kind", "the model's trend", "the rule"], gains
            ),
        ]
    )
    return text, plot(main)
