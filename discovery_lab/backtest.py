"""Replay a finished table through the planner, which sees a value only once it has bought it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from discovery_lab.errors import InputError, require_column
from discovery_lab.library import Library
from discovery_lab.parallel import run_jobs
from discovery_lab.planner import Planner
from discovery_lab.runs import read_response
from discovery_lab.settings import Settings

FREE_ROWS = 5
HIT_SHARE = 0.01


@dataclass(frozen=True)
class Replay:
    """A table with one row per condition, and what counts as a hit in it."""

    candidates: pd.DataFrame
    values: np.ndarray
    price: np.ndarray
    settings: Settings

    @classmethod
    def of(cls, table: pd.DataFrame, **options: Any) -> Self:
        """Average the replicates. Without a target, take the worst of the best 1%."""
        settings = Settings.checked({**options, "repeats": False})
        library = Library(table, settings)
        source = table.attrs.get("source", "table")
        response = require_column(settings.response, table, source)
        readings, _ = read_response(table[response], source)
        means = pd.Series(readings).groupby(library.row_of, sort=False).mean().dropna()
        rows, values = means.index.to_numpy(), means.to_numpy()
        if len(values) <= FREE_ROWS:
            raise InputError(f"{source}: a backtest needs over {FREE_ROWS} measured conditions.")
        if settings.target is None:
            ranked = settings.sign * np.sort(settings.sign * values)
            target = float(ranked[-max(1, round(HIT_SHARE * len(values)))])
            settings = settings.model_copy(update={"target": target})
        candidates = table.drop(columns=response).iloc[library.source[rows]].reset_index(drop=True)
        replay = cls(candidates, values, library.price[rows], settings)
        if not 0 < replay.hits.sum() <= len(values) - FREE_ROWS:
            raise InputError(
                f"{replay.hits.sum()} of {len(values)} conditions meet the target "
                f"{settings.target:g}; a backtest needs one that does and "
                f"{FREE_ROWS} that do not."
            )
        return replay

    @property
    def hits(self) -> np.ndarray:
        return self.settings.sign * (self.values - self.settings.target) >= 0

    def play(
        self,
        propose: Callable[[pd.DataFrame, int], Iterable[int]],
        seed: int,
        plate: int,
        limit: int,
    ) -> dict[str, Any]:
        """Buy the rows that `propose(results, count)` names until one is a hit."""
        shuffled, hits = np.random.default_rng(seed).permutation(len(self.values)), self.hits
        rows = shuffled[~hits[shuffled]][:FREE_ROWS].tolist()
        while not hits[rows].any() and (room := FREE_ROWS + limit - len(rows)) > 0:
            results = self.candidates.iloc[rows].assign(
                **{self.settings.response: self.values[rows]}
            )
            rows.extend(propose(results, min(plate, room, len(self.values) - len(rows))))
        bought = rows[FREE_ROWS:]
        money, found = float(self.price[bought].sum()), bool(hits[bought].any())
        return {"seed": seed, "experiments": len(bought), "money": money, "found": found}

    def run(
        self,
        policies: Sequence[str] = ("pursuit", "random"),
        seeds: Iterable[int] = range(30),
        *,
        plate: int = 1,
        limit: int = 75,
        **running: Any,
    ) -> pd.DataFrame:
        """A line per policy and seed. `running` is `jobs`, `scheduler` or a progress `label`."""
        seeds = list(seeds)
        if not seeds or min(plate, limit) < 1 or min(seeds) < 0:
            raise InputError("A backtest needs a seed, and a plate and a limit of at least 1.")
        options = self.settings.model_dump() | {"budget": None}
        plans = [
            (Settings.checked(options | {"policy": policy, "seed": seed}),)
            for policy in policies
            for seed in seeds
        ]
        return pd.DataFrame(run_jobs(partial(self._campaign, plate, limit), plans, **running))

    def _campaign(self, plate: int, limit: int, settings: Settings) -> dict[str, Any]:
        planner = Planner(self.candidates, **settings.model_dump())
        score = self.play(lambda *ask: planner.suggest(*ask).index, settings.seed, plate, limit)
        return {"policy": settings.policy, **score}
