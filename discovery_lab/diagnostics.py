"""What a report shows of the belief, in the user's units."""

import numpy as np
import pandas as pd

from discovery_lab import kernels
from discovery_lab.assessment import Assessment
from discovery_lab.gaussian import tensor
from discovery_lab.settings import Role

SHUFFLED_ROWS = 300


def left_out(state: Assessment) -> pd.DataFrame:
    """Each reference reading, by its position in the results, and its prediction from the rest.

    The hyperparameters have seen every reading, so this flatters a little.
    """
    mean, sd = state.in_user_units(*state.belief.left_out())
    runs = state.readings.runs
    table = pd.DataFrame({"measured": runs.value, "mean": mean, "sd": sd}, index=runs.line)
    return table[runs.kind == 0]


def factor_effects(state: Assessment) -> pd.Series:
    """The root-mean-square change in prediction when one factor is set to a random level."""
    rng, x = state.rng(4), state.library.x
    base, donors = (x[rng.integers(len(x), size=SHUFFLED_ROWS)] for _ in range(2))
    before, effects = state.belief.forecast(base, 0).mean, {}
    for index, factor in enumerate(state.library.factors):
        changed = np.where(np.arange(x.shape[1]) == index, donors, base)
        change = state.belief.forecast(changed, 0).mean - before
        effects[factor.name] = state.readings.unit * np.sqrt(np.mean(change**2))
    return pd.Series(effects).sort_values(ascending=False)


def shared_errors(state: Assessment) -> dict[Role, pd.DataFrame]:
    """For each shared error on record, what it added to each reading (by its position)."""
    readings, when = state.readings, state.readings.when
    patterns, found = kernels.error_patterns(when, when), {}
    kinds: list[tuple[Role, list[int], bool]] = [
        ("batch", [1, 0, 0, 0, 0], len(when.batch.unique()) > 1),
        ("instrument", [0, 1, 0, 0, 0], len(when.instrument.unique()) > 1),
        ("date", [0, 0, 1, 1, 1], readings.span_days > 0),
    ]
    for role, parts, recorded in kinds:
        if recorded:
            mean, sd = state.belief.shared_errors(patterns * tensor(parts)[:, None, None])
            columns = {"mean": state.settings.sign * readings.unit * mean, "sd": readings.unit * sd}
            columns["day"] = when.time.numpy() * readings.span_days
            found[role] = pd.DataFrame(columns, index=readings.runs.line).sort_index()
    return found


def type_trust(state: Assessment) -> dict[str, float]:
    """How closely each other type's readings are thought to follow the truth, from -1 to 1."""
    link = state.belief.reliability().mean(0).tolist()
    return dict(zip(state.settings.type_names[1:], link[1:], strict=True))


def untried_levels(state: Assessment) -> list[str]:
    return [
        f"{factor.name}={level}"
        for factor, tried in zip(state.library.factors, state.runs.x.T, strict=True)
        if factor.is_category
        for level in factor.levels[~np.isin(factor.positions, tried)]
    ]


def progress(state: Assessment) -> pd.DataFrame:
    """In the order of the runs: money spent, and readings in the reference's units, less slips."""
    runs, readings = state.runs, state.readings
    values = pd.Series(state.in_user_units(readings.u, readings.u)[0], index=readings.runs.line)
    day = np.zeros(len(runs)) if np.isnan(runs.day).any() else runs.day
    runs = runs[np.lexsort([runs.line, day])]
    value = values.drop(state.suspects, errors="ignore").reindex(runs.line)
    columns = {"value": value.where(runs.kind == 0), "screened": value.where(runs.kind > 0)}
    return pd.DataFrame({"spent": runs.price.cumsum(), **columns})
