"""Numbers as people type them: decimal commas, thousands marks, currency and percent signs."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from discovery_lab import cells

SAMPLE = 500  # distinct cells of a column that are searched for its decimal mark
_DRESSING = re.compile(r"(?:US|CA|A)?[$€£¥₹%]|\b(?:USD|EUR|GBP|CHF)\b")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+|\d+|(?=\{mark}\d))(?:\{mark}\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def readings(text: str) -> dict[str, float]:
    """What the text means under each decimal mark that it fits."""
    bare = _SPACED_THOUSANDS.sub("", _DRESSING.sub("", text)).replace("\u2212", "-").strip()
    bare = re.sub(r"^-\s+", "-", bare)
    return {
        mark: float(bare.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _WRITTEN_WITH.items()
        if pattern.fullmatch(bare)
    }


def with_numbers(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Turn these columns' numerals into floats. Other text stays, for the planner to judge.

    1,234 and 1.234 follow the other cells of their column, or else of their file.
    """
    columns = {name: cells.factorize(table[name]) for name in names}
    marks = {
        name: {next(iter(fits)) for fits in map(readings, texts[:SAMPLE]) if len(fits) == 1}
        for name, (_, texts) in columns.items()
    }
    in_file, separator = set().union(*marks.values()), table.attrs["separator"]
    table = table.copy(deep=False)
    for name, (codes, texts) in columns.items():
        shown = marks[name] if len(marks[name]) == 1 else in_file
        mark = next(iter(shown)) if len(shown) == 1 else None
        values = np.array(texts, dtype=object)
        plain = np.zeros(len(texts), dtype=bool)
        if mark == "." or (mark is None and separator != ";") or not separator:
            quick = pd.to_numeric(values, errors="coerce").astype(float)
            plain = np.isfinite(quick)
            values[plain] = values[plain].astype(float)  # exact, where to_numeric may be an ulp off
        for i in np.flatnonzero(~plain):
            fits = readings(texts[i])
            if len(set(fits.values())) > 1 and mark is None:
                cause = f"{{}} could be {fits['.']:g} or {fits[',']:g}. Write it without a "
                cause += "thousands mark, or with a fourth decimal."
                cells.reject(codes == i, table[name], table.attrs["source"], cause)
            if fits or not texts[i]:
                values[i] = fits.get(mark or ".", next(iter(fits.values()), np.nan))
        table[name] = pd.Series(values).infer_objects().to_numpy()[codes]
    return table
