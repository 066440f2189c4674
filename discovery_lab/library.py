"""The candidates, validated and encoded in an order that owes nothing to the user's."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from discovery_lab import cells
from discovery_lab.errors import InputError, find_name, fold, require_column
from discovery_lab.settings import MAX_CANDIDATES, MAX_FACTORS, Settings


@dataclass(frozen=True)
class Factor:
    name: Hashable
    levels: np.ndarray  # ascending numbers, or sorted texts
    positions: np.ndarray  # of each level for the model: 0 to 1, or a category's code

    @classmethod
    def read(cls, column: pd.Series, kind: str | None, table: str) -> tuple[Self, np.ndarray]:
        """The factor and each row's level."""
        if kind is None:
            held = pd.api.types.infer_dtype(column)
            kind = "number" if held.endswith(("integer", "floating", "-float")) else "category"
            kind = "category" if held == "mixed-integer" else kind
        if kind == "number":
            codes, levels = pd.factorize(cells.numbers(column, table), sort=True)
            return cls(column.name, levels, _spread(levels)), codes
        cells.reject(cells.is_blank(column), column, table, "the cell is empty.")
        codes, values = cells.factorize(column)
        levels, merged = np.unique([str(value).strip() for value in values], return_inverse=True)
        return cls(column.name, levels, np.arange(len(levels), dtype=float)), merged[codes]

    @property
    def is_category(self) -> bool:
        return self.levels.dtype.kind == "U"

    def locate(self, column: pd.Series, table: str) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's level (-1 for a number that is no level) and position."""
        if self.is_category:
            codes = cells.level_codes(column, self.levels.tolist(), table)
            return codes, self.positions[codes]
        values, levels = cells.numbers(column, table), self.levels
        span = np.ptp(levels) or 1.0
        nearest = np.rint(np.interp(values, levels, np.arange(len(levels)))).astype(int)
        # Spreadsheets round long decimals when they save.
        same = np.abs(values - levels[nearest]) <= 1e-6 * np.minimum(
            span, np.abs(values) + span / 1e3
        )
        beyond = (values - values.clip(levels[0], levels[-1])) / span
        between = np.interp(values, levels, self.positions) + beyond.clip(-100, 100)
        return np.where(same, nearest, -1), np.where(
            same, self.positions[nearest], between.round(9)
        )


def _spread(levels: np.ndarray) -> np.ndarray:
    """Scale to [0, 1]. Very uneven levels, such as a dilution series, move towards even steps."""
    scaled = (levels - levels[0]) / (np.ptp(levels) or 1.0)
    even = np.linspace(0, 1, len(levels))
    blend = np.clip(2 * np.abs(scaled - even).max() - 0.4, 0, 0.9)
    return ((1 - blend) * scaled + blend * even).round(9)


class Library:
    """The distinct candidates. A *row* everywhere below is an index into these."""

    def __init__(self, candidates: pd.DataFrame, settings: Settings) -> None:
        table = check_table(candidates, "candidates", MAX_CANDIDATES)
        if candidates.empty:
            raise InputError(f"{table}: there are no candidates.")
        self.frame = candidates.copy()
        self.cost = require_column(settings.cost, candidates, table) if settings.cost else None
        kinds: dict[Hashable, str | None]
        if settings.factors is None:
            others = (self.cost, find_name(settings.response, candidates))
            kinds = {name: None for name in candidates if name not in others}
        else:
            kinds = {require_column(n, candidates, table): k for n, k in settings.factors.items()}
        if not 1 <= len(kinds) <= MAX_FACTORS:
            raise InputError(f"{table}: {len(kinds)} factors; there must be 1 to {MAX_FACTORS}.")
        read = [Factor.read(candidates[n], kinds[n], table) for n in sorted(kinds, key=fold)]
        read = [pair for pair in read if len(pair[0].levels) > 1] or read
        self.factors = [factor for factor, _ in read]
        self.names = [name for name in candidates if any(name == f.name for f in self.factors)]

        if self.cost is None:  # without any prices, the budget counts experiments
            price = np.full(len(candidates), 0.0 if settings.types else 1.0)
        else:
            price = cells.prices(candidates[self.cost], table)
        key = np.zeros(len(candidates), dtype=np.int64)
        for factor, codes in read:
            if key.max() > 2**40:
                key = pd.factorize(key, sort=True)[0]
            key = key * len(factor.levels) + codes
        order = np.lexsort([price, key])  # of rows with the same conditions, keep the cheapest
        self.row_of = pd.factorize(key, sort=True)[0]  # for each of the user's rows
        self.source = order[np.diff(key[order], prepend=-1) != 0]  # for each row, the user's
        self.price = price[self.source]
        self.codes = [codes[self.source] for _, codes in read]
        self.x = np.column_stack([f.positions[codes[self.source]] for f, codes in read])
        self.is_category = np.array([factor.is_category for factor in self.factors])
        levels = [np.arange(len(factor.levels)) for factor in self.factors]
        self._lookup = pd.MultiIndex(levels=levels, codes=self.codes, verify_integrity=False)

    def __len__(self) -> int:
        return len(self.source)

    def locate(self, frame: pd.DataFrame, table: str) -> tuple[np.ndarray, np.ndarray]:
        """Match by factor values: each line's row (-1 if it is not in the library) and position."""
        found = [f.locate(frame[require_column(f.name, frame, table)], table) for f in self.factors]
        codes, positions = zip(*found, strict=True)
        wanted = pd.MultiIndex(levels=self._lookup.levels, codes=codes, verify_integrity=False)
        return self._lookup.get_indexer(wanted), np.column_stack(positions)

    def nearest(self, x: np.ndarray) -> int:
        gaps = np.where(self.is_category, self.x != x, self.x - x)
        return int(np.einsum("ij,ij->i", gaps, gaps).argmin())


def check_table(frame: pd.DataFrame, table: str, limit: int) -> str:
    """Refuse what cannot be read at all. Gives the name to call the table by in messages."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{table} must be a pandas DataFrame, not {type(frame).__name__}.")
    table = frame.attrs.get("source", table)
    if len(frame) > limit:
        raise InputError(f"{table}: {len(frame):,} rows is over the limit of {limit:,}.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{table}: two columns are called '{twice}'.")
    return table
