"""The meaning of a cell: a number, a date or a level, however it was spelled."""

import re
from collections.abc import Callable, Hashable, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from dateutil import parser as date_parser

from discovery_lab.errors import InputError, did_you_mean, fold, place

_TRUTH = dict.fromkeys(["true", "yes", "y", "wahr", "vrai", "verdadero"], 1.0)
_TRUTH |= dict.fromkeys(["false", "no", "n", "falsch", "faux", "falso"], 0.0)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/](\d{1,2})")
_NUMERIC_DATE = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+\d{2,4}\b")


def is_blank(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy()
    codes, values = factorize(column)
    return np.array([not str(value).strip() for value in values] + [True])[codes]


def factorize(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's index among the distinct values, or -1 if it is empty."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:
        raise InputError(f"Column '{column.name}' must hold numbers, text or booleans.") from None
    return codes, list(values)


def reject(bad: np.ndarray, column: pd.Series, table: str, cause: str) -> None:
    """Raise for the first bad cell. In `cause`, {} stands for its content."""
    if bad.any():
        row = int(bad.argmax())
        message = cause.replace("{}", f"'{column.iloc[row]}'")
        raise InputError(f"{place(table, column.index[row], column.name)}: {message}")


def numbers(column: pd.Series, table: str, *, blanks: bool = False, hint: str = "") -> np.ndarray:
    empty = is_blank(column)
    reject(empty & (not blanks), column, table, "the cell is empty.")
    plain = column if pd.api.types.is_numeric_dtype(column) else column.astype(object)
    values = pd.to_numeric(plain, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    reject(~empty & ~(np.abs(values) < 1e100), column, table, "{} is not a number." + hint)
    return values


def prices(column: pd.Series, table: str, *, blanks: bool = False) -> np.ndarray:
    values = numbers(column, table, blanks=blanks)
    reject(values < 0, column, table, "the price {} is negative.")
    return values


def as_spreadsheet_keeps(text: str) -> Hashable:
    """What is left of a level once Excel has taken it for a number, a boolean or a date."""
    text = fold(text)
    if match := _DAY_AND_MONTH.fullmatch(text):
        return frozenset(map(int, match.groups()))
    try:
        return float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return _TRUTH.get(text, text)


def _as_day_and_month(text: str) -> Hashable:
    try:
        day = date_parser.parse(text)
    except (ValueError, OverflowError):
        return text
    return frozenset((day.day, day.month)) if re.search(r"\d[-/. ]|[-/. ]\d", text) else text


def level_codes(column: pd.Series, levels: Sequence[str], table: str) -> np.ndarray:
    """Each cell's index in `levels`, by the strictest spelling that finds it."""
    reject(is_blank(column), column, table, "the cell is empty.")
    codes, values = factorize(column)
    texts = [str(value).strip() for value in values]
    found = np.full(len(texts), -1)
    spellings: list[tuple[Callable[[str], Hashable], Callable[[str], Hashable]]] = [
        (str, str),
        (fold, fold),
        (as_spreadsheet_keeps, as_spreadsheet_keeps),
        (as_spreadsheet_keeps, _as_day_and_month),
    ]
    for of_level, of_cell in spellings:
        if (found >= 0).all():
            break
        known: dict[Hashable, list[int]] = {}
        for code, level in enumerate(levels):
            known.setdefault(of_level(level), []).append(code)
        for i in np.flatnonzero(found < 0):
            matches = known.get(of_cell(texts[i]), [-1])
            if len(matches) > 1:
                either = " or ".join(f"'{levels[match]}'" for match in matches)
                reject(codes == i, column, table, "{} could be " + either + ".")
            found[i] = matches[0]
    for i in np.flatnonzero(found < 0):
        reject(codes == i, column, table, "{} is not known. " + did_you_mean(texts[i], levels))
    return found[codes]


def days(column: pd.Series, table: str, order: str | None) -> np.ndarray:
    """Dates as a count of days, NaN where empty. Plain numbers are already that."""
    if pd.api.types.is_numeric_dtype(column):
        return numbers(column, table, blanks=True)
    codes, values = factorize(column.where(~is_blank(column)))
    parts = {i: m for i, v in enumerate(values) if (m := _NUMERIC_DATE.match(str(v).strip()))}
    shown = {"day-first" for m in parts.values() if int(m[1]) > 12 or "." in m[0]}
    shown |= {"month-first" for m in parts.values() if int(m[2]) > 12}
    order = order or (shown.pop() if len(shown) == 1 else None)
    counts = []
    for i, value in enumerate(values):
        if i in parts and not order and 12 >= int(parts[i][1]) != int(parts[i][2]) <= 12:
            reject(
                codes == i,
                column,
                table,
                "{} could be day-first or month-first. Write it "
                'as 2027-01-31, or set date_order to "day-first" or "month-first".',
            )
        try:
            counts.append(_day_count(value, day_first=i in parts and order == "day-first"))
        except (ValueError, OverflowError):
            reject(codes == i, column, table, "{} is not a date. Write it as 2027-01-31.")
    known = np.array([*counts, np.nan])[codes]
    if (known > 20_000).any():  # calendar dates, among which a day number means nothing
        reject(known < 20_000, column, table, "{} is not a date like the column's others.")
    return known


def _day_count(value: object, *, day_first: bool) -> float:
    """Days since 1899-12-30, as Excel counts them."""
    text = str(value).strip()
    if re.fullmatch(r"\d{1,5}([.,]\d+)?", text):
        return float(text.replace(",", "."))
    moment = value if isinstance(value, date) else date_parser.parse(text, dayfirst=day_first)
    stamp = pd.Timestamp(moment).tz_localize(None)
    return (stamp - pd.Timestamp("1899-12-30")).total_seconds() / 86_400
