"""Choosing a plate: one experiment at a time, each given those already chosen or pending."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from discovery_lab.assessment import Assessment
from discovery_lab.policies import POLICIES, Outlook
from discovery_lab.shortlist import SHORTLIST, shortlist

PICKS_PER_SHORTLIST = 16
NEWEST_PENDING = 512  # pending runs beyond these are excluded, but not conditioned on


class Pick(NamedTuple):
    row: int
    kind: int
    bits: float
    reason: str


class Plate:
    def __init__(self, state: Assessment) -> None:
        self.state, self.rng = state, state.rng(3)
        self.picks: list[Pick] = []
        self.allowed = state.allowed.copy()
        price = state.price if state.settings.use_prices else np.ones_like(state.price)
        # A free experiment still takes a well.
        floor = max(price[price > 0].min() / 10, price.max() / 1e12, 1e-100) if price.any() else 1
        self.price = np.maximum(price, floor)
        self.success = state.neighbourhood.success(state.runs)
        self.repeats = state.rows_of(state.runs[state.runs.measured])

    @property
    def available(self) -> np.ndarray:
        """[T, rows]: allowed, not yet on the plate, and within the budget."""
        committed = sum(self.state.price[pick.kind, pick.row] for pick in self.picks)
        return self.allowed & self.state.affordable(self.state.price, committed)

    def add(self, pick: Pick) -> None:
        self.picks.append(pick)
        self.allowed[:, pick.row] = False

    def fill(self, count: int, pins: Sequence[np.ndarray]) -> None:
        """Pins take turns while they have room; the policy has the rest."""
        while len(self.picks) < count:
            live = [pin for pin in pins if (pin & self.available).any()]
            where = live[len(self.picks) % len(live)] if live else self._unsettled()
            room = 1 if len(live) > 1 else min(PICKS_PER_SHORTLIST, count - len(self.picks))
            if not (where & self.available).any():
                return
            for pick in islice(self._best_buys(where, pinned=bool(live)), room):
                self.add(pick)

    def follow(self, rows: np.ndarray, kinds: np.ndarray, count: int) -> None:
        """Take these in order, passing over what is pending, failed or beyond the budget."""
        for row, kind in zip(rows.tolist(), kinds.tolist(), strict=True):
            if len(self.picks) < count and self.allowed[kind, row] and self.available[kind, row]:
                self.add(Pick(row, kind, np.nan, "your order"))
        chosen, self.picks = self.picks, []
        for first in range(0, len(chosen), SHORTLIST):  # their bits, against the usual leaves
            part = chosen[first : first + SHORTLIST]
            rows = np.array([pick.row for pick in part])
            rivals = np.setdiff1d(self._shortlist(np.ones_like(self.allowed)), rows)
            bits = self._outlook(np.append(rows, rivals), pinned=False).bits
            self.picks += [pick._replace(bits=bits[pick.kind, j]) for j, pick in enumerate(part)]

    def rank(self, count: int) -> None:
        """The best buys, each scored as if it were the only one."""
        where = self._unsettled() & self.available
        if where.any():
            rows = self._shortlist(where, max(SHORTLIST, count))
            outlook = self._outlook(rows, pinned=False)
            score, reasons = self._scores(outlook, rows, where[:, rows])
            for j in np.argsort(-score.max(0), kind="stable")[:count]:
                kind = int(score[:, j].argmax())
                self.add(self._pick(outlook, rows, kind, j, reasons.get((kind, j))))

    def _unsettled(self) -> np.ndarray:
        where = np.ones_like(self.allowed)
        where[:, self.state.confirmed] = False
        return where

    def _best_buys(self, where: np.ndarray, *, pinned: bool) -> Iterator[Pick]:
        rows = self._shortlist(where & self.available)
        outlook = self._outlook(rows, pinned=pinned)
        while (possible := (where & self.available)[:, rows]).any():
            score, reasons = self._scores(outlook, rows, possible)
            kind, j = map(int, np.unravel_index(score.argmax(), score.shape))
            pick = self._pick(outlook, rows, kind, j, reasons.get((kind, j)))
            yield pick._replace(reason=f"pinned; {pick.reason}") if pinned else pick
            unseen = self.state.neighbourhood.unseen(self.state.library.x[rows[[j]]], rows)
            outlook = outlook.after(kind, j, unseen)

    def _scores(
        self, outlook: Outlook, rows: np.ndarray, possible: np.ndarray
    ) -> tuple[np.ndarray, dict[tuple[int, int], str]]:
        """Log worth per price [T, L], and the reason for any experiment that jumps the queue."""
        state, reasons = self.state, dict[tuple[int, int], str]()
        if state.starting and state.settings.policy != "random":
            remote = state.neighbourhood.remoteness(self._planned(state.runs.x), rows)
            worth = (remote + 1e-6) * self.rng.uniform(0.9, 1, len(rows)) * np.ones_like(possible)
        else:
            worth = POLICIES[state.settings.policy](outlook)
        tie_break = 1e-13 * self.rng.uniform(1, 2, worth.shape) * (1 + outlook.unmeasured)
        score = np.log((worth + tie_break) * self.success[rows] / outlook.price)

        sure = state.forecast.log_chance >= np.log(state.settings.confidence)
        under_way = state.rows_of(state.runs[state.runs.pending])
        under_way[[pick.row for pick in self.picks]] = True
        urgent = {"checks a suspicious reading": state.to_check[rows]}
        if state.seeking_target and not state.starting and not (sure & under_way).any():
            urgent["would confirm a likely hit"] = sure[rows] & ~state.to_check[rows]
        for reason, wanted in urgent.items():
            if (wanted := wanted & possible[0]).any():
                j = int(np.where(wanted, state.chance[rows] / outlook.price[0], -1).argmax())
                score[0, j], reasons[0, j] = 1e6 - len(reasons), reason
        return np.where(possible, score, -np.inf), reasons

    def _pick(
        self, outlook: Outlook, rows: np.ndarray, kind: int, j: int, reason: str | None
    ) -> Pick:
        row = int(rows[j])
        reason = reason or self._reason(row, promising=outlook.chance[j] >= 0.05)
        return Pick(row, kind, float(outlook.bits[kind, j]), reason)

    def _reason(self, row: int, *, promising: bool) -> str:
        if self.state.starting:
            return "spreads the first runs"
        if self.repeats[row]:
            is_control = self.state.controls[row] and not promising
            return "a control for drift" if is_control else "firms it up"
        if not promising:
            return "tests an open region"
        return "may meet the target" if self.state.seeking_target else "may beat the best"

    def _planned(self, x: np.ndarray) -> np.ndarray:
        """`x`, then the conditions on this plate."""
        return np.concatenate([x, self.state.library.x[[pick.row for pick in self.picks]]])

    def _shortlist(self, where: np.ndarray, size: int = SHORTLIST) -> np.ndarray:
        return shortlist(self.state, where, self.success / self.price.min(0), size, self.rng)

    def _outlook(self, rows: np.ndarray, *, pinned: bool) -> Outlook:
        state, types = self.state, len(self.price)
        pending = state.runs[state.runs.pending]
        planned = self._planned(pending.x)[-NEWEST_PENDING:]
        kinds = np.array([*pending.kind, *(p.kind for p in self.picks)], int)[-NEWEST_PENDING:]
        size = types * len(rows)
        joint = state.belief.joint(
            np.concatenate([np.tile(state.library.x[rows], (types, 1)), planned]),
            np.append(np.arange(types).repeat(len(rows)), kinds),
        )
        if len(planned):
            joint = joint.expecting(size + torch.arange(len(planned))).keep(torch.arange(size))
        unseen = state.unseen[rows] * state.neighbourhood.unseen(planned, rows)
        if pinned:  # the researcher suspects what the model cannot see
            hidden = 0.3 * unseen / (unseen.max() or 1)
        else:
            share = state.neighbourhood.footprint / (state.unseen.mean() or 1)
            hidden = np.minimum(state.hidden_peak * share * unseen, 0.3)
        return Outlook(
            state.belief,
            joint,
            state.bar,
            float(state.tried.mean.max()),
            self.price[:, rows],
            np.ones(len(rows), dtype=bool),
            ~state.measured[rows],
            hidden,
            state.proximity(rows),
            self.rng,
        )
