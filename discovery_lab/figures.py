"""The tutorial's intervals and plot style, for backtests, reports and studies."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes

from discovery_agent import COLOURS, Estimate, mean_interval, panels, table
from discovery_lab.gaussian import tensor

__all__ = ["Estimate", "panels", "table"]

BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#777777"
POLICY_COLOURS = COLOURS | {
    "thompson": "#CC79A7",
    "pursuit": RED,
    "information": "#6A3D9A",
    "chance": "#56B4E9",
    "improvement": "#8C6D31",
}


def interval(values: Iterable[float], bounds: tuple[float, float] | None = None) -> Estimate:
    """A mean and its 95% interval. Without known bounds, the extremes seen stand in for them."""
    sample = tensor(np.fromiter(values, dtype=float))
    return mean_interval(sample, *(bounds or (float(sample.min()), float(sample.max()))))


def plain_text() -> Any:
    """Users' names are drawn as they are, even with dollar signs in them."""
    return rc_context({"text.parse_math": False})


def bars(axis: Axes, estimates: Mapping[str, Estimate], colours: Iterable[str], label: str) -> None:
    """A horizontal bar with its interval for each name, the first on top."""
    mean, low, high = np.array(list(estimates.values())).T
    spread = np.maximum([mean - low, high - mean], 0)
    axis.barh(list(estimates), mean, xerr=spread, color=list(colours), ecolor="#444444", capsize=3)
    axis.set(xlabel=label, ylim=(len(mean) - 0.4, -0.6))
