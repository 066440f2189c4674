"""Telling what each column of a user's table is for."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discovery_lab import cells
from discovery_lab.bench.numerals import SAMPLE, readings, with_numbers
from discovery_lab.bench.sheets import read_sheet
from discovery_lab.errors import InputError, find_name, fold, place, require_column
from discovery_lab.settings import MAX_CANDIDATES

ROLES = {"batch": "batch", "plate": "batch", "date": "date", "instrument": "instrument"}
NOTES = re.compile(
    r"(.* )?(notes?|comments?|remarks?)|well( ?(id|position))?|operator|observations?"
)
COUNTER = re.compile(
    r"(.* )?(index|idx|id|no|nr|#)|(row|run|entry|exp|experiment|sample|trial|vial)( number)?"
    r"|column \d+|unnamed: \d+"
)
MONEY = re.compile(r"(costs?|price)( ?[(\[].*| eur| usd)?")


@dataclass
class Layout:
    """A table with its numbers read, the settings that describe it, and why."""

    table: pd.DataFrame
    response: str
    cost: str | None
    factors: dict[str, Any] = field(default_factory=dict)
    roles: dict[Any, str] = field(default_factory=dict)
    explanation: dict[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        renamed = {role: name for role, name in self.roles.items() if fold(name) != role}
        return {
            "response": self.response,
            "cost": self.cost,
            "factors": self.factors,
            "columns": renamed,
        }


def read_table(
    path: Path, response: str, cost: str | None, keep: Sequence[str], ignore: Sequence[str]
) -> Layout:
    table = read_sheet(path, path.name, [response, *filter(None, [cost])])
    if table.empty:
        raise InputError(f"{path.name}: there are no rows under a header.")
    return describe(table, response, cost, keep, ignore)


def grid(factors: Sequence[str], response: str, cost: str | None) -> Layout:
    """Every combination of `NAME=a,b,c`."""
    levels: dict[str, list[str]] = {}
    for factor in factors:
        name, _, listed = (part.strip() for part in factor.partition("="))
        values = [value.strip() for value in listed.split(";" if ";" in listed else ",")]
        if not name or not all(values) or find_name(name, [*levels, response]):
            raise InputError(
                f"--factor {factor}: write a new name and its levels, as ligand=A,B,C."
            )
        levels[name] = list(dict.fromkeys(values))
    if (size := math.prod(map(len, levels.values()))) > MAX_CANDIDATES:
        raise InputError(f"The grid has {size:,} candidates, over the limit of {MAX_CANDIDATES:,}.")
    table = pd.DataFrame(itertools.product(*levels.values()), columns=list(levels), dtype=object)
    table.index += 2
    table.attrs = {"source": "the grid", "separator": ","}
    return describe(table, response, cost, [n for n in levels if len(levels[n]) > 1], ())


def describe(
    table: pd.DataFrame, response: str, cost: str | None, keep: Sequence[str], ignore: Sequence[str]
) -> Layout:
    source = table.attrs["source"]
    titles = {fold(title): title for title in table}
    alike = [t for t in titles if re.match(rf"{re.escape(fold(response))}\s*[(\[%]", t)]
    if find_name(response, table) or alike or get_close_matches(fold(response), titles, 1, 0.78):
        response = str(require_column(response, table, source))
    layout = Layout(table, response, str(require_column(cost, table, source)) if cost else None)
    kept, ignored = ([require_column(n, table, source) for n in names] for names in (keep, ignore))
    measured = response in table and bool((table[response] != "").any())

    why, open_names, remarks = layout.explanation, [], {}
    for name in map(str, table):
        if name in (response, layout.cost):
            why[name] = "the response" if name == response else "the price"
        elif name in kept:
            open_names.append(name)
        elif (
            (role := ROLES.get(fold(name)))
            and role not in layout.roles
            and name not in ignored
            and (measured or role != "instrument")
        ):
            layout.roles[role], why[name] = name, f"not a factor: each result's {role}"
        elif reason := "as you asked" if name in ignored else _why_not_a_factor(table[name]):
            why[name] = f"not a factor: {reason}"
        else:
            open_names.append(name)
    for name in [name for name in open_names if name not in kept]:
        others = [other for other in open_names if other != name]
        if _is_label(table[name]) and others and table.duplicated(others).mean() < 0.5:
            why[name] = "not a factor: it numbers or names the rows"
            open_names.remove(name)
    if not open_names:
        raise InputError(f"{source}: no column can be a factor. Name one with --keep.")

    layout.factors = {name: _kind(table[name], source, name in kept) for name in open_names}
    for name in [name for name, kind in layout.factors.items() if kind == "category"]:
        if slips := _misspellings(table, name, open_names):
            table[name] = table[name].astype(object).replace(slips)
            remarks[name] = "".join(f"; '{slip}' is read as '{slips[slip]}'" for slip in slips)
    numeric = [name for name, kind in layout.factors.items() if kind == "number"]
    layout.table = with_numbers(
        table, [*numeric, *(n for n in (response, layout.cost) if n and n in table)]
    )
    why |= {name: _summary(layout.table[name], kind) for name, kind in layout.factors.items()}
    layout.explanation = {name: why[name] + remarks.get(name, "") for name in map(str, table)}
    layout.explanation.setdefault(
        response, "the response; not in the table, so nothing is measured yet"
    )
    return layout


def _why_not_a_factor(column: pd.Series) -> str | None:
    title = re.sub(r"[_\s]+", " ", fold(column.name)).rstrip(".")
    _, texts = cells.factorize(column)
    if len(texts) == 1 and len(column) > 1:
        return "it never varies"
    if NOTES.fullmatch(title) or (column == "").mean() > 0.5:
        return "notes or well positions"
    if MONEY.fullmatch(title):
        return "it looks like a price; to use it, give --cost"
    whole = not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]", text) for text in texts[:SAMPLE])
    if COUNTER.fullmatch(title) and whole and len(texts) > 0.9 * len(column) and len(column) > 2:
        return "it numbers or names the rows"
    return None


def _is_label(column: pd.Series) -> bool:
    """All different, and either text or a count from 0 or 1."""
    _, texts = cells.factorize(column)
    if len(texts) < max(len(column), 8):
        return False
    if not any(map(readings, texts[:SAMPLE])):
        return True
    values = np.sort(pd.to_numeric(np.array(texts, dtype=object), errors="coerce"))
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _kind(column: pd.Series, source: str, kept: bool) -> str:
    codes, texts = cells.factorize(column)
    quick = pd.to_numeric(np.array(texts, dtype=object), errors="coerce").astype(float)
    odd = [i for i in np.flatnonzero(~np.isfinite(quick)) if texts[i] and not readings(texts[i])]
    if not odd and not any(re.fullmatch(r"0\d+", text) for text in texts[:SAMPLE]):
        return "number"
    stray = np.isin(codes, odd)
    if (
        not kept
        and len(texts) - len(odd) >= 2
        and stray.mean() < min(0.1, 0.5 / len(texts) + 1.5 / len(column))
    ):
        cause = "{} stands among numbers. Mend it or, if the column holds categories, give "
        cells.reject(stray, column, source, cause + f'--keep "{column.name}".')
    seen: dict[Any, int] = {}
    for i, text in enumerate(texts):
        key = cells.as_spreadsheet_keeps(text)
        if (
            isinstance(key, float)
            and fold(texts[first := seen.setdefault(key, i)]) != fold(text)
            and readings(text)
        ):
            row = column.index[int((codes == i).argmax())]
            raise InputError(
                f"{place(source, row, column.name)}: Excel would not keep '{text}' and "
                f"'{texts[first]}' apart. Rename one of them."
            )
    return "category"


def _misspellings(table: pd.DataFrame, name: str, factors: list[str]) -> dict[str, str]:
    """Rare spellings of a commoner level, as xphos among XPhos. CO and Co stay two."""
    counts, usual = table[name].value_counts(), dict[str, str]()
    slips = {
        level: usual[fold(level)]
        for level, count in counts[counts > 0].items()
        if counts[usual.setdefault(fold(level), level)] >= 2 * count and len(level) > 3
    }
    if not slips:
        return {}
    # Two spellings that are both tried under the same other conditions are meant as two levels.
    merged = table[factors].astype({name: object}).replace({name: slips})
    return slips if merged.duplicated().sum() == table.duplicated(factors).sum() else {}


def _summary(column: pd.Series, kind: str) -> str:
    _, levels = cells.factorize(column)
    if kind == "number" and levels:
        return f"factor: {len(levels):,} numbers from {min(levels):g} to {max(levels):g}"
    shown = ", ".join(sorted(map(str, levels))[:4]) + ", ..." * (len(levels) > 4)
    spellings = Counter(map(fold, levels))
    twins = [f"'{level}'" for level in levels if spellings[fold(level)] > 1]
    warning = f"; {' and '.join(twins[:4])} count as different" if twins else ""
    return f"factor: {len(levels):,} categories ({shown}){warning}"
