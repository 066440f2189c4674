"""Simulated labs with known truths, and whole campaigns of the planner in them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from discovery_lab.assessment import Status
from discovery_lab.planner import Planner

TOP = 90.0  # every true response is scaled to run from 0 to this
TYPE_PRICES = {"screen": 40, "hplc": 150, "synthesis": 1200}
TYPE_ERRORS = {"screen": (4.0, 5.0), "hplc": (1.5, 1.5), "synthesis": (1.0, 0.0)}  # noise, bias
FIRST_DAY = pd.Timestamp("2027-01-04")
Rng = np.random.Generator


def _smooth(x: np.ndarray, rng: Rng) -> np.ndarray:
    """Close to a draw from a Gaussian process: the one family like the planner's prior."""
    frequencies = rng.normal(size=(x.shape[1], 64)) / rng.uniform(0.25, 0.6, (x.shape[1], 1))
    return np.cos(x @ frequencies + rng.uniform(0, 2 * np.pi, 64)) @ rng.normal(size=64)


def _peaks(x: np.ndarray, rng: Rng) -> np.ndarray:
    """Three peaks on a flat floor. The tallest is the narrowest."""
    shapes = [(1.0, 0.2), (0.7, 0.3), (0.5, 0.35)]
    bumps = [
        h * np.exp(-np.square(x - rng.random(x.shape[1])).sum(1) / (2 * w**2)) for h, w in shapes
    ]
    return np.max(bumps, axis=0)


def _ridge(x: np.ndarray, rng: Rng) -> np.ndarray:
    """A sharp, curved crest that rises towards one point."""
    centre = rng.uniform(0.2, 0.8, (x.shape[1],))
    crest = centre[1] + rng.uniform(-2, 2) * (x[:, 0] - centre[0]) ** 2
    return np.exp(-3 * np.abs(x[:, 1] - crest) - 1.5 * np.square(x - centre).sum(1))


def _cliff(x: np.ndarray, rng: Rng) -> np.ndarray:
    """The response climbs, then collapses, as when a product decomposes."""
    climb = x @ rng.dirichlet(np.full(x.shape[1], 2))
    tilt = 1 - 0.8 * (x[:, -1] - rng.random()) ** 2
    return climb * tilt * np.where(climb < rng.uniform(0.65, 0.85), 1, 0.3)


def _reaction(x: np.ndarray, rng: Rng) -> np.ndarray:
    """Saturating yields from unordered levels and their pairwise interactions."""
    codes = [np.unique(column, return_inverse=True)[1] for column in x.T]
    logit = 1.2 * rng.normal(size=16)[codes[0]] + 0.7 * rng.normal(size=16)[codes[1]]
    logit += (
        -3 * (x[:, 2] - rng.random()) ** 2 + 0.4 * rng.normal(size=(16, 16))[codes[0], codes[1]]
    )
    return 1 / (1 + np.exp(1 - logit))


FAMILIES: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    family.__name__[1:]: family for family in (_smooth, _peaks, _ridge, _cliff, _reaction)
}
NUMERIC = {
    "temperature": [40, 60, 80, 100, 120, 140],
    "hours": [2, 4, 6, 8, 10, 12],
    "equivalents": [1.0, 1.2, 1.4, 1.6, 1.8, 2.0],
}
CATEGORICAL = {
    "ligand": ["XPhos", "SPhos", "RuPhos", "BINAP", "dppf", "PCy3", "PPh3", "Xantphos", "JohnPhos"],
    "solvent": ["DMF", "THF", "toluene", "dioxane"],
    "temperature": NUMERIC["temperature"],
}


@dataclass
class Lab:
    """216 candidates. One plate is run each day, and the instrument was calibrated on the first."""

    family: str
    seed: int
    margin: float = 9.0  # the best candidate beats the target by this; negative is out of reach
    noise: float = 2.0
    batch_error: float = 2.0
    drift: float = 0.02  # of the gain over two days: steady in half the labs, else a random walk
    typed: bool = False  # three experiment types, with errors of their own in place of `noise`
    candidates: pd.DataFrame = field(init=False)
    truth: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        rng = np.random.default_rng([self.seed, 0])
        levels: dict[str, Any] = CATEGORICAL if self.family == "reaction" else NUMERIC
        self.candidates = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels))
        axes = (np.linspace(0, 1, len(values)) for values in levels.values())
        self.x = np.array(list(itertools.product(*axes)))
        raw = FAMILIES[self.family](self.x, rng)
        self.truth = TOP * (raw - raw.min()) / np.ptp(raw)
        bias = _smooth(self.x, rng)
        self._bias = (bias - bias.mean()) / bias.std()
        walk = rng.normal(0, self.drift / 2**0.5, 999)
        daily = walk if rng.random() < 0.5 else np.full(999, np.sign(walk[0]) * self.drift / 2)
        self._gain = 1 + np.append(0, daily.cumsum())
        self._offset = rng.normal(0, self.batch_error, 1000)

    @property
    def target(self) -> float:
        return TOP - self.margin

    def planner(self, **options: Any) -> Planner:
        fixed: dict[str, Any] = {
            "target": self.target,
            "seed": self.seed,
            "types": TYPE_PRICES if self.typed else {},
        }
        return Planner(self.candidates, "yield", **(fixed | options))

    def measure(self, plate: pd.DataFrame, day: int) -> pd.DataFrame:
        """The plate's conditions, found by its index, with their readings, batch and date."""
        rows, rng = plate.index.to_numpy(), np.random.default_rng([self.seed, 1, day])
        results = self.candidates.iloc[rows].copy()
        errors = [(self.noise, 0.0)] * len(rows)
        if self.typed:
            results["type"] = plate["type"].to_numpy()
            errors = [TYPE_ERRORS[name] for name in results["type"]]
        noise, bias = np.reshape(errors, (-1, 2)).T
        signal = (self.truth[rows] + bias * self._bias[rows]) * self._gain[day]
        results["yield"] = (signal + self._offset[day] + noise * rng.normal(size=len(rows))).round(
            2
        )
        if self.batch_error or self.drift:
            results = results.assign(batch=day + 1, date=FIRST_DAY + pd.Timedelta(days=day))
        return results

    def campaign(
        self,
        planner: Planner,
        plate: int,
        limit: int,
        results: pd.DataFrame | None = None,
        hide: tuple[str, ...] = (),
    ) -> Iterator[tuple[pd.DataFrame, Status]]:
        """The results and status after each plate, until a decision or `limit` experiments.

        It carries on from any `results` given. Columns in `hide` are kept from the planner.
        """
        for day in range(0 if results is None else len(results) // plate, -(-limit // plate)):
            room = limit - (0 if results is None else len(results))
            new = self.measure(planner.suggest(results, min(plate, room)), day)
            results = pd.concat([results, new.drop(columns=list(hide))])
            status = planner.status(results)
            yield results, status
            if status.decision != "continue":
                return

    def verdict(self, status: Status) -> str:
        """The decision, with `wrong` before it if the truth says so."""
        if (
            status.decision == "commit"
            and self.truth[self.candidates.index.get_loc(status.best)] < self.target
        ):
            return "wrong commit"
        wrong = status.decision == "unreachable" and self.margin >= 0
        return "wrong unreachable" if wrong else status.decision
