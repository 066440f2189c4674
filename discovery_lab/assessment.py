"""Where a campaign stands after a set of results: predictions, what is settled, the decision."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import torch

from discovery_lab import hypotheses
from discovery_lab.belief import Belief, Forecast
from discovery_lab.library import Library
from discovery_lab.neighbourhood import Neighbourhood, hidden_peak_chance
from discovery_lab.readings import Readings
from discovery_lab.runs import Runs
from discovery_lab.settings import Settings

Decision = Literal["continue", "commit", "unreachable", "out_of_budget"]
FEWEST_READINGS = 5  # below this, nothing says how noisy a reading is
LEAST_RELIABILITY = 0.4  # correlation with the truth that makes a screen worth buying
SAMPLED_ROWS = 128  # candidates in a joint draw


@dataclass(frozen=True)
class Status:
    decision: Decision
    best: Hashable | None  # index label in `candidates`; None before any result
    probability: float  # that `best` meets the target or, without one, that it is the best
    spent: float
    left: float | None
    pending: int
    reason: str
    suspects: tuple[Hashable, ...] = ()  # index labels in `results`


class Assessment:
    def __init__(
        self, library: Library, neighbourhood: Neighbourhood, runs: Runs, settings: Settings
    ) -> None:
        self.library, self.neighbourhood = library, neighbourhood
        self.runs, self.settings = runs, settings
        self.readings = Readings.prepare(runs, settings)
        self.belief = Belief(
            self.readings, library.is_category, len(settings.type_prices), settings.seed
        )
        self.left = np.inf if settings.budget is None else settings.budget - runs.spent
        self.starting = len(self.readings.u) < 3 or np.ptp(self.readings.u) == 0
        seen = self.readings.runs
        self.measured = self.rows_of(seen[seen.kind == 0])  # by the reference type

    def rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, purpose, len(self.runs)])

    def rows_of(self, runs: Runs) -> np.ndarray:
        """A mask over the library."""
        mask = np.zeros(len(self.library), dtype=bool)
        mask[runs.row[runs.row >= 0]] = True
        return mask

    def in_user_units(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        unit = self.readings.unit
        return self.settings.sign * (self.readings.centre + unit * mean), unit * sd

    def affordable(self, price: np.ndarray, committed: float = 0) -> np.ndarray:
        return price + committed <= self.left + 1e-12 * (self.settings.budget or 0)

    @cached_property
    def tried(self) -> Forecast:
        """The forecast at each reading's conditions."""
        x = self.readings.runs.x
        return self.belief.forecast(x if len(x) else self.library.x[:1], self.readings.target or 0)

    def proximity(self, rows: np.ndarray) -> np.ndarray:
        """To the leading tried conditions. It counts for less as the library gets explored."""
        x = self.readings.runs.x
        leader = x[self.tried.mean.argmax()] if len(x) else self.library.x[0]
        return self.neighbourhood.proximity(leader, rows) ** self.unseen.mean()

    @cached_property
    def contenders(self) -> dict[int, float]:
        """Leading measured rows, likeliest first, and the confidence in each.

        That is in meeting the target or, without one, in beating the runner-up.
        """
        seen, tried, bar = self.readings.runs, self.tried, self.readings.target
        eligible = np.flatnonzero((seen.kind == 0) & (seen.row >= 0))
        if not len(eligible):
            return {}
        by_value = eligible[np.argsort(-self.readings.u[eligible], kind="stable")]
        tops = by_value[np.unique(seen.row[by_value], return_index=True)[1]]  # each row's best
        merit = tried.mean if bar is None else tried.log_chance + 1e-9 * tried.mean
        tops = tops[np.argsort(-merit[tops], kind="stable")[:256]]
        if bar is None:
            bar = float((tried.mean + tried.sd)[tops[1:] if len(tops) > 1 else tops].max())
        confidence = self.belief.confidence(tops, bar)
        order = np.argsort(-confidence.round(3), kind="stable")
        return dict(zip(seen.row[tops][order].tolist(), confidence[order].tolist(), strict=True))

    @cached_property
    def decidable(self) -> bool:
        most = np.inf if self.settings.repeats else len(self.library)
        return len(self.readings.u) >= min(FEWEST_READINGS, most) and bool(self.measured.any())

    @cached_property
    def confirmed(self) -> list[int]:
        sure = [row for row, p in self.contenders.items() if p >= self.settings.confidence]
        return sure if self.decidable else []

    @property
    def seeking_target(self) -> bool:
        return self.readings.target is not None and not self.confirmed

    @cached_property
    def bar(self) -> float:
        """What the next plate aims at: the target or, once met or without one, a new record."""
        record = float((self.tried.mean + 1.5 * self.tried.sd).max()) + 0.05
        return float(self.readings.target or 0) if self.seeking_target else record

    @cached_property
    def forecast(self) -> Forecast:
        """Over the whole library, against the target if there is one."""
        target = self.readings.target
        return self.belief.forecast(self.library.x, self.bar if target is None else target)

    @cached_property
    def chance(self) -> np.ndarray:
        """Of meeting the target or, without one, of setting a record."""
        chance = np.exp(self.forecast.log_chance)
        if self.readings.target is not None:
            chance[list(self.contenders)] = list(self.contenders.values())
        return chance

    @cached_property
    def unseen(self) -> np.ndarray:
        return self.neighbourhood.unseen(self.runs.x[~self.runs.pending])

    @cached_property
    def hidden_peak(self) -> float:
        left_out, _ = self.belief.left_out()
        return hidden_peak_chance(self.readings.u, left_out, self.bar, float(self.unseen.mean()))

    @cached_property
    def to_check(self) -> np.ndarray:
        """Rows whose only reading is too good to believe."""
        seen = self.readings.runs
        return self.rows_of(seen[self.readings.capped & (self.readings.u > 0) & (seen.kind == 0)])

    @cached_property
    def useless(self) -> np.ndarray:
        """[T]: types that very probably tell next to nothing, however cheap they are."""
        telling = (np.abs(self.belief.reliability()) > LEAST_RELIABILITY).mean(0)
        return (telling < 0.25) & (np.arange(len(telling)) > 0)

    @cached_property
    def controls(self) -> np.ndarray:
        """The best rows of the first days. Run again, they show how far readings have drifted."""
        seen, early = self.readings.runs, self.readings.when.time.numpy() < 0.2
        best = np.flatnonzero(early)[np.argsort(-self.readings.u[early], kind="stable")[:4]]
        return self.rows_of(seen[best])

    @cached_property
    def allowed(self) -> np.ndarray:
        """[T, rows]: the experiments that may be proposed, money aside."""
        runs = self.runs
        free = ~self.rows_of(runs[~runs.measured])
        allowed = np.tile(free, (len(self.settings.type_prices), 1))
        if not self.settings.repeats:
            allowed[runs.kind[runs.row >= 0], runs.row[runs.row >= 0]] = False
            allowed &= allowed[0]  # no use screening what has had its reference run
        allowed[self.useless] = False
        return allowed

    @cached_property
    def price(self) -> np.ndarray:
        """[T, rows]"""
        return np.add.outer(self.settings.type_prices, self.library.price)

    @cached_property
    def usable(self) -> np.ndarray:
        """Rows that could be the answer: all but those that failed and have no reading."""
        return self.measured | ~self.rows_of(self.runs[self.runs.failed])

    def chance_of_any(self, rows: np.ndarray) -> float:
        """That one of these rows meets the target (or sets a record), a hidden peak included."""
        rows, rng = rows[self.usable[rows]], self.rng(1)
        if not len(rows):
            return 0.0
        log_chance, target = self.forecast.log_chance[rows], self.readings.target
        some = np.argsort(-log_chance - rng.gumbel(size=len(rows)))[:SAMPLED_ROWS]
        joint = self.belief.joint(self.library.x[rows[some]], np.zeros(len(some), dtype=int))
        bar = self.belief.to_latent(self.bar if target is None else target)
        sampled = hypotheses.imagine(joint, torch.arange(len(some)), bar, rng).chance_of_any
        # Rows beyond the sample count as further, independent tries, which errs on the high side.
        chance = np.exp(log_chance - log_chance.max())
        smooth = max(
            -np.expm1(np.log1p(-min(sampled, 1 - 1e-9)) * chance.sum() / chance[some].sum()),
            np.exp(log_chance.max()),
        )
        hidden = self.hidden_peak * self.unseen[rows].sum() / (self.unseen.sum() or 1)
        return float(smooth + (1 - smooth) * hidden)

    @cached_property
    def best(self) -> tuple[int | None, float]:
        """The row to bet on, and its probability."""
        if not len(self.readings.u):
            return None, 0.0
        if self.readings.target is not None and self.confirmed:
            return self.confirmed[0], self.contenders[self.confirmed[0]]
        mean = np.where(self.usable, self.forecast.mean, -np.inf)
        if self.readings.target is not None:
            chance = self.chance * self.usable
            merit = chance.round(2) + 1e-3 * self.measured + 1e-9 * mean
            row = int((merit if chance.max() > 0.2 else mean).argmax())
            return row, float(self.chance[row])
        row = int(mean.argmax())
        rivals = np.argsort(-(mean + 2 * self.forecast.sd))[:SAMPLED_ROWS]
        rows = np.append(row, rivals[rivals != row])
        joint = self.belief.joint(self.library.x[rows], np.zeros(len(rows), dtype=int))
        wins = hypotheses.draw(joint, self.rng(2))[..., :-1].argmax(-1) == 0
        return row, float(wins.double().mean())

    @cached_property
    def suspects(self) -> np.ndarray:
        """Positions in the user's table of readings that are probably slips, the worst first."""
        chances = self.belief.slip_chances().numpy() * self.decidable
        doubted = self.readings.runs.line[np.argsort(-chances)[: (chances > 0.5).sum()]]
        slips = self.readings.slips.line
        return np.append(slips, doubted[~np.isin(doubted, slips)])

    def decide(self) -> tuple[Decision, str]:
        needed, (row, probability) = self.settings.confidence, self.best
        targeted = self.readings.target is not None
        if targeted and self.confirmed:
            return (
                "commit",
                f"The best candidate meets the target with at least {needed:.0%} confidence.",
            )
        settled = self.decidable and not self.to_check.any() and not self.runs.pending.any()
        if targeted and settled and probability < 1 - needed:
            anywhere = self.chance_of_any(np.arange(len(self.library)))
            if anywhere <= 1 - needed:
                return (
                    "unreachable",
                    f"The chance that any candidate meets the target is {anywhere:.1%}.",
                )
        waiting = " Pending results may still change this." if self.runs.pending.any() else ""
        if not (self.allowed & self.affordable(self.price)).any():
            if self.allowed.any():
                cheapest = f"the cheapest costs {self.price[self.allowed].min():g}."
                return "out_of_budget", f"What is left buys no experiment: {cheapest}{waiting}"
            if self.left <= 0:
                return "out_of_budget", f"The budget is spent.{waiting}"
            if not waiting:
                return "out_of_budget", "Every experiment that is allowed has been run."
        if self.settings.types and len(self.readings.u) and not self.measured.any():
            return "continue", f"A decision needs a {self.settings.type_names[0]} run."
        if not self.decidable:
            return "continue", "There are too few results to decide on."
        if not targeted:
            return "continue", "There is no target, so the search goes on while the budget lasts."
        if probability >= needed and row is not None and not self.measured[row]:
            return (
                "continue",
                "The best candidate is predicted to meet the target, but needs a run.",
            )
        return "continue", f"No candidate meets the target with {needed:.0%} confidence yet."
