"""The report's figures, each drawn from a plain table."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from discovery_lab.figures import BLUE, GREY, ORANGE, panels
from discovery_lab.settings import Settings

LABELLED = 30  # ticks beyond this many are thinned out


def _one(title: str) -> tuple[Figure, Any]:
    figure, (axis,) = panels(1, title)
    return figure, axis


def _short(text: object, width: int = 44) -> str:
    return textwrap.fill(str(text), width, max_lines=2, placeholder=" ...")


def leaders(table: pd.DataFrame, settings: Settings) -> Figure:
    figure, axis = _one("Leading candidates, with two-deviation intervals")
    for measured, colour, name in [(True, BLUE, "measured"), (False, ORANGE, "not yet measured")]:
        if len(part := table[table["measured"] == measured]):
            axis.errorbar(
                part["mean"], part.index, xerr=2 * part["sd"], fmt="o", color=colour, label=name
            )
    if settings.target is not None:
        axis.axvline(settings.target, color=GREY, ls="--", label="target")
    axis.set_yticks(table.index, map(_short, table["values"]), fontsize=8)
    axis.set(xlabel=f"true {settings.response}", ylim=(len(table) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def progress(table: pd.DataFrame, settings: Settings) -> Figure:
    priced = settings.cost or settings.types
    figure, axis = _one(f"Progress against {'money spent' if priced else 'runs'}")
    axis.locator_params(axis="x", integer=not priced)
    if table["screened"].notna().any():
        axis.plot(table["spent"], table["screened"], "x", color=GREY, ms=4, label="other types")
    record = settings.sign * (settings.sign * table["value"]).cummax().ffill()
    axis.plot(table["spent"], table["value"], "o", color=BLUE, alpha=0.5, ms=4, label="reading")
    axis.step(table["spent"], record, where="post", color=BLUE, label="best reading so far")
    if settings.target is not None:
        axis.axhline(settings.target, color=GREY, ls="--", label="target")
    if settings.budget is not None and settings.budget <= 3 * table["spent"].max():
        axis.axvline(settings.budget, color=ORANGE, ls=":", label="budget")
    axis.set(xlabel="money spent" if priced else "runs", ylabel=settings.response, xlim=(0, None))
    figure.legend(loc="outside lower center", ncols=5)
    return figure


def left_out(table: pd.DataFrame, settings: Settings) -> Figure:
    figure, axis = _one("Each reading predicted from the others, with two-deviation intervals")
    for inside, colour, name in [(True, BLUE, "covered"), (False, ORANGE, "missed")]:
        if len(part := table[table["covered"] == inside]):
            axis.errorbar(
                part["measured"],
                part["mean"],
                2 * part["sd"],
                fmt="o",
                ms=4,
                color=colour,
                elinewidth=0.7,
                alpha=0.8,
                label=name,
            )
    ends = [table["measured"].min(), table["measured"].max()]
    axis.plot(ends, ends, color=GREY, ls="--", label="perfect")
    axis.set(xlabel=f"measured {settings.response}", ylabel="predicted")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def factors(effects: pd.Series, settings: Settings) -> Figure:
    figure, axis = _one("Which factors matter")
    shown = effects.head(15)
    axis.barh(range(len(shown)), shown, tick_label=[_short(n, 30) for n in shown.index], color=BLUE)
    axis.invert_yaxis()
    axis.set(xlabel=f"typical change in predicted {settings.response} when the factor changes")
    return figure


def offsets(tables: dict[str, pd.DataFrame], settings: Settings) -> Figure:
    title = "What batches, instruments and time added to readings, with two-deviation intervals"
    figure, axes = panels(len(tables), title, sharey=True)
    for axis, (role, table) in zip(axes, tables.items(), strict=True):
        x = table.index if role == "date" else range(len(table))
        axis.errorbar(x, table["mean"], 2 * table["sd"], fmt="o", color=BLUE)
        axis.axhline(0, color=GREY, ls="--")
        axis.set(xlabel="days since the first result" if role == "date" else role)
        if role != "date":
            every = -(-len(table) // LABELLED)
            names = [_short(name, 20) for name in table.index[::every]]
            axis.set_xticks(x[::every], names, rotation=90, fontsize=8)
    axes[0].set(ylabel=f"offset in {settings.response}")
    return figure
