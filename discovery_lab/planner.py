"""The planner's public face: tables in, tables out."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch

from discovery_lab import cells
from discovery_lab.assessment import Assessment, Status
from discovery_lab.errors import InputError, find_name, fold, place
from discovery_lab.gaussian import threads_for
from discovery_lab.library import Library, check_table
from discovery_lab.neighbourhood import Neighbourhood
from discovery_lab.pins import read_pins
from discovery_lab.plate import Plate
from discovery_lab.regions import hypothesis_tree
from discovery_lab.runs import read_kinds, read_runs, role_name
from discovery_lab.settings import MAX_CANDIDATES, MAX_PLATE, Settings


class Planner:
    """Says what to run next, and when to stop.

    `candidates` holds one row per experiment that could be run: its factors and, optionally,
    its price. Further options are the fields of `Settings`. Every method takes all results so
    far, and the same inputs give the same answer.
    """

    def __init__(
        self,
        candidates: pd.DataFrame,
        response: str,
        goal: str = "max",
        *,
        target: float | None = None,
        cost: str | None = None,
        budget: float | None = None,
        repeats: bool = True,
        seed: int = 0,
        **options: Any,
    ) -> None:
        options |= {"goal": goal, "target": target, "cost": cost, "budget": budget}
        options |= {"repeats": repeats, "seed": seed}
        self.settings = Settings.checked({"response": response, **options})
        self.library = Library(candidates, self.settings)
        with threads_for(large=False):
            self._neighbourhood = Neighbourhood(self.library)
        self._last: tuple[bytes, Assessment] | None = None

    @contextmanager
    def assess(self, results: pd.DataFrame | None) -> Iterator[Assessment]:
        """The state behind every answer. Calls with equal results share one fit."""
        runs = read_runs(results, self.library, self.settings)
        large = len(runs) > 150 or len(runs) * len(self.library) > 1e6
        with threads_for(large), torch.inference_mode():
            key, last = pickle.dumps(runs), self._last
            if last is None or last[0] != key:
                last = key, Assessment(self.library, self._neighbourhood, runs, self.settings)
                self._last = last
            yield last[1]

    def suggest(
        self,
        results: pd.DataFrame | None = None,
        count: int = 1,
        *,
        pins: str | Sequence[str] = (),
        order: pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """The next plate: rows of `candidates` and their explanation.

        `pins` force sampling in regions. `order` is a ranked list to follow instead of the
        policy. If the plate is short, or a pin had no room, `attrs["note"]` says why.
        """
        _check_count(count)
        masks = read_pins([pins] if isinstance(pins, str) else pins, self.library, self.settings)
        if masks and order is not None:
            raise InputError("Use pins or a ranked list, not both at once.")
        with self.assess(results) as state:
            plate = Plate(state)
            if order is None:
                plate.fill(count, masks)
            else:
                plate.follow(*self._read_order(order, state), count)
            frame = self._explain(plate)
        frame.attrs["note"] = _note(plate, count, masks, following=order is not None)
        return frame

    def rank(self, results: pd.DataFrame | None = None, count: int = 20) -> pd.DataFrame:
        """The best buys in order, each scored on its own, in the form that `suggest` gives."""
        _check_count(count, most=500)
        with self.assess(results) as state:
            plate = Plate(state)
            plate.rank(count)
            return self._explain(plate)

    def predict(self, results: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each candidate's true response: mean, sd and probability of meeting the target."""
        with self.assess(results) as state:
            mean, sd = state.in_user_units(*state.forecast[:2])
            columns = {"mean": mean, "sd": sd, "probability": state.chance}
        return pd.DataFrame(
            {name: values[self.library.row_of] for name, values in columns.items()},
            index=self.library.frame.index,
        )

    def status(self, results: pd.DataFrame | None = None) -> Status:
        """The decision, the best candidate and the money."""
        with self.assess(results) as state:
            (decision, reason), (row, probability) = state.decide(), state.best
            suspects = () if results is None else tuple(results.index[state.suspects].tolist())
        labels = self.library.frame.index
        best = None if row is None else labels[self.library.source[[row]]].tolist()[0]
        left = None if self.settings.budget is None else float(state.left)
        pending = int(state.runs.pending.sum())
        return Status(
            decision, best, probability, state.runs.spent, left, pending, reason, suspects
        )

    def hypotheses(
        self, results: pd.DataFrame | None = None, depth: int | None = 2
    ) -> pd.DataFrame:
        """Regions, and the probability that each holds a candidate that meets the target.

        Open regions are split `depth` times or, with None, down to single candidates.
        """
        with self.assess(results) as state:
            return hypothesis_tree(state, depth)

    def column_for(self, name: str) -> str:
        """What a plate calls an explanation column: `name`, unless the user's tables have it."""
        taken = {fold(other) for other in [*self.library.frame.columns, self.settings.response]}
        while name in taken:
            name = f"plan_{name}"
        return name

    def _explain(self, plate: Plate) -> pd.DataFrame:
        state, picks = plate.state, plate.picks
        rows, kinds = np.array([pick[:2] for pick in picks], dtype=int).reshape(-1, 2).T
        mean, sd = state.in_user_units(state.forecast.mean[rows], state.forecast.sd[rows])
        done = state.runs[state.runs.measured]
        done_before = set(zip(done.row, done.kind, strict=True))
        repeat = np.array([pick[:2] in done_before for pick in picks], dtype=bool)
        explanation: dict[str, Any] = {
            "mean": mean,
            "sd": sd,
            "low": mean - 2 * sd,
            "high": mean + 2 * sd,
            "probability": state.chance[rows],
            "bits": np.array([pick.bits for pick in picks]),
            "total_price": state.price[kinds, rows],
            "repeat": repeat,
            "reason": ["repeat; " * int(r) + p.reason for r, p in zip(repeat, picks, strict=True)],
        }
        added = {self.column_for(name): values for name, values in explanation.items()}
        if self.settings.types:
            names = [self.settings.type_names[kind] for kind in kinds]
            added = {role_name("type", self.library, self.settings): names, **added}
        frame = self.library.frame.iloc[self.library.source[rows]]
        frame = frame.drop(
            columns=[find_name(self.settings.response, frame), *added], errors="ignore"
        )
        return pd.concat([frame, pd.DataFrame(added, index=frame.index)], axis=1)

    def _read_order(self, order: pd.DataFrame, state: Assessment) -> tuple[np.ndarray, np.ndarray]:
        """The listed experiments, less those already run unless marked as repeats."""
        table = check_table(order, "ranked list", MAX_CANDIDATES)
        rows, _ = self.library.locate(order, table)
        if (rows < 0).any():
            line = order.index[(rows < 0).argmax()]
            raise InputError(f"{place(table, line)}: no candidate has these conditions.")
        kinds = read_kinds(order, table, self.library, self.settings)
        types = len(self.settings.type_prices)
        wanted = ~np.isin(rows * types + kinds, state.runs.row * types + state.runs.kind)
        if (name := find_name(self.column_for("repeat"), order)) is not None:
            wanted |= np.array(
                [cells.as_spreadsheet_keeps(cell) == 1 for cell in order[name]], bool
            )
        return rows[wanted], kinds[wanted]


def _check_count(count: object, most: int = MAX_PLATE) -> None:
    if not isinstance(count, Integral) or not 1 <= int(count) <= most:
        raise InputError(f"The count must be a whole number from 1 to {most:,}, not {count!r}.")


def _note(plate: Plate, count: int, pins: list[np.ndarray], *, following: bool) -> str:
    notes, got = [], len(plate.picks)
    if pins and (pinned := sum(pick.reason.startswith("pinned") for pick in plate.picks)) < got:
        notes.append(
            f"Only {pinned} pinned experiments can be run now; the planner chose the rest."
        )
    if got < count:
        if following:
            cause = "the rest of the list is run, pending, failed or beyond the budget"
        elif (plate.allowed & ~plate.available).any():
            cause = "the budget covers no more"
        else:
            cause = "every other candidate is pending, failed or needs no further run"
        notes.append(f"{got} of the {count} experiments asked for: {cause}.")
    return " ".join(notes)
