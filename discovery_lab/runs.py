"""The results, validated, matched to the library and charged."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from discovery_lab import cells
from discovery_lab.errors import find_name, fold, require_column
from discovery_lab.library import Library, check_table
from discovery_lab.settings import MAX_RESULTS, Role, Settings


@dataclass(frozen=True)
class Runs:
    """One entry per experiment, whether measured, pending or failed."""

    line: np.ndarray  # position in the user's table
    row: np.ndarray  # in the library, or -1
    x: np.ndarray  # [runs, factors]
    value: np.ndarray  # NaN if pending or failed
    failed: np.ndarray
    kind: np.ndarray  # experiment type; 0 is the reference
    batch: np.ndarray  # a code, or -1 if none is recorded
    instrument: np.ndarray  # likewise
    day: np.ndarray  # NaN if none is recorded
    price: np.ndarray

    def __getitem__(self, which: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.line)

    @property
    def measured(self) -> np.ndarray:
        return ~np.isnan(self.value)

    @property
    def pending(self) -> np.ndarray:
        return ~self.measured & ~self.failed

    @property
    def spent(self) -> float:
        return math.fsum(self.price)


def role_name(role: Role, library: Library, settings: Settings) -> str:
    """The column that plays a role. If a factor has that name, the role takes `run_` before it."""
    name = settings.columns.get(role, role)
    taken = (
        [*library.frame.columns, settings.response]
        if settings.factors is None
        else [*settings.factors, settings.response, settings.cost]
    )
    return f"run_{name}" if fold(name) in map(fold, taken) else name


def read_kinds(frame: pd.DataFrame, table: str, library: Library, settings: Settings) -> np.ndarray:
    """Each line's experiment type. An empty cell, or no such column, means the reference."""
    kinds = np.zeros(len(frame), dtype=int)
    if (name := find_name(role_name("type", library, settings), frame)) is None:
        return kinds
    given = ~cells.is_blank(frame[name])
    column = frame[name][given]
    if settings.types:
        kinds[given] = cells.level_codes(column, settings.type_names, table)
    else:
        cause = "{} is a second experiment type. List the types, with their prices, under `types`."
        cells.reject(_labels(column) > 0, column, table, cause)
    return kinds


def read_response(column: pd.Series, table: str) -> tuple[np.ndarray, np.ndarray]:
    """The readings (NaN if pending or failed), and which runs failed."""
    codes, distinct = cells.factorize(column)
    failed = np.array([*(fold(cell) in ("failed", "fail") for cell in distinct), False])[codes]
    hint = " Type a number (0 if none was detected), 'failed', or nothing while it is pending."
    value = np.full(len(column), np.nan)
    value[~failed] = cells.numbers(column[~failed], table, blanks=True, hint=hint)
    return value, failed


def read_runs(results: pd.DataFrame | None, library: Library, settings: Settings) -> Runs:
    table = "results" if results is None else check_table(results, "results", MAX_RESULTS)
    if results is None or not len(results):
        results = pd.DataFrame(columns=[*library.names, settings.response])
    row, x = library.locate(results, table)

    response = results[require_column(settings.response, results, table)]
    value, failed = read_response(response, table)

    price = np.full(len(results), np.nan)
    if library.cost is not None and (name := find_name(library.cost, results)) is not None:
        price = cells.prices(results[name], table, blanks=True)
    price = np.where(np.isnan(price) & (row >= 0), library.price[row], price)
    for line in np.flatnonzero(np.isnan(price)):
        price[line] = library.price[0 if library.cost is None else library.nearest(x[line])]
    kind = read_kinds(results, table, library, settings)
    price += np.array(settings.type_prices)[kind]

    batch, instrument, date = (
        find_name(role_name(role, library, settings), results)
        for role in ("batch", "instrument", "date")
    )
    none = np.full(len(results), -1)
    runs = Runs(
        np.arange(len(results)),
        row,
        x,
        value,
        failed,
        kind,
        none if batch is None else _labels(results[batch]),
        none if instrument is None else _labels(results[instrument]),
        none * np.nan if date is None else cells.days(results[date], table, settings.date_order),
        price,
    )
    keys = [runs.instrument, runs.batch, runs.day, failed, settings.sign * value, kind, *x.T]
    return runs[np.lexsort(keys)]  # so that the user's row order changes nothing


def _labels(column: pd.Series) -> np.ndarray:
    codes, values = cells.factorize(column)
    texts = [fold(value).removesuffix(".0") for value in values]
    code_of = {text: code for code, text in enumerate(sorted(set(texts) - {""}))}
    return np.array([*(code_of.get(text, -1) for text in texts), -1])[codes]
