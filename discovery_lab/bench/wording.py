"""Sentences that the terminal and the report share."""

import math
import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from discovery_lab.errors import place
from discovery_lab.terminal import number, percent

if TYPE_CHECKING:
    from discovery_lab.assessment import Status
    from discovery_lab.planner import Planner

HEADLINES = {
    "continue": "Continue",
    "commit": "Commit",
    "unreachable": "Stop: the target is out of reach",
    "out_of_budget": "Stop: nothing more can be run",
}


def cell(value: object) -> str:
    return number(value, 6) if isinstance(value, float) else str(value)


def conditions(planner: "Planner", label: Hashable) -> str:
    row = planner.library.frame.loc[[label], planner.library.names].astype(object).iloc[0]
    return ", ".join(f"{name}={cell(value)}" for name, value in row.items())


def prediction(mean: float, sd: float) -> str:
    """With as many digits as its two-deviation interval warrants."""
    decimals = 1 - math.floor(math.log10(2 * sd + 1e-300))
    if decimals > 6 or abs(mean) >= 1e9:
        return f"{mean:.4g} +/- {2 * sd:.2g}"
    return " +/- ".join(f"{round(x, decimals) + 0:.{max(decimals, 0)}f}" for x in (mean, 2 * sd))


def standing(planner: "Planner", results: pd.DataFrame, status: "Status") -> list[str]:
    """The best candidate and the money."""
    settings, lines = planner.settings, []
    if status.best is not None:
        aim = "being the best"
        if settings.target is not None:
            aim = f"{'at least' if settings.goal == 'max' else 'at most'} {cell(settings.target)}"
        with planner.assess(results) as state:
            row, _ = state.best
            mean, sd = state.in_user_units(state.forecast.mean[row], state.forecast.sd[row])
            untried = "" if row in state.runs.row[state.runs.measured] else " (not yet run)"
            seen = state.runs[state.runs.measured & (state.runs.kind == 0)]
            seen = seen[~np.isin(seen.line, state.suspects)]
        lines += [
            f"Best candidate{untried}: {conditions(planner, status.best)}",
            f"Predicted true {settings.response}: {prediction(mean.item(), sd.item())}. "
            f"Probability of {aim}: {percent(status.probability)}.",
        ]
        if untried and len(seen):
            top = int((settings.sign * seen.value).argmax())
            where = place("results", results.index[seen.line[top]])
            lines.append(f"Best reading so far: {cell(seen.value[top])} ({where}).")
    money = f"Spent: {number(status.spent, 4)} on {len(results)} runs ({status.pending} pending)."
    return [*lines, money + ("" if status.left is None else f" Left: {number(status.left, 4)}.")]


def suspects(planner: "Planner", results: pd.DataFrame, status: "Status") -> list[str]:
    values = results[planner.settings.response]
    return [
        f"{place('results', row)}: {cell(values.loc[[row]].iloc[0])}" for row in status.suspects
    ]


def escape(text: object) -> str:
    """Text that Markdown will show as it is."""
    plain = " ".join(str(text).split()).replace("&", "&amp;")
    plain = re.sub(r"<(?![=\d ])", "&lt;", plain)  # could open a tag
    return re.sub(r"([\\`*_\[\]|$~])", r"\\\1", plain)
