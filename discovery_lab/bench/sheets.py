"""Spreadsheet files to tables of text, and back. Rows keep the numbers that Excel shows."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

import clevercsv
import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from discovery_lab.errors import InputError, fold, place
from discovery_lab.settings import MAX_CANDIDATES

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_BYTES = 1_000_000_000
MAX_LINES = 1_048_600  # Excel's grid, empty rows included
HEAD = 50  # the header must be within so many rows
FORMULA = re.compile(r"'*[=+\-@]")  # what Excel would run, or that behind our own apostrophe


def read_text(path: Path) -> str:
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    return decoded.unicode_markup or ""


def read_sheet(
    path: Path, name: str, expected: Sequence[str], limit: int = MAX_CANDIDATES
) -> pd.DataFrame:
    """The table under the row that best matches the `expected` column names. Errors say `name`."""
    if not path.is_file():
        raise InputError(f"{name}: there is no such file.")
    if path.suffix.lower() not in (*SUFFIXES, ".txt"):
        raise InputError(f"{name}: save it as CSV, TSV or XLSX.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name}: the file is over the limit of 1 GB.")
    if path.suffix.lower() == ".xlsx":
        grid, separator, widths = _read_workbook(path, name, expected), "", list[int]()
    else:
        grid, separator, widths = _read_delimited(read_text(path), name)
    grid.index += 1
    grid = pd.DataFrame({column: _tidy(grid[column]) for column in grid}, index=grid.index)
    filled = (grid != "").to_numpy()
    if not filled.any():
        return pd.DataFrame()
    top = _header_row(grid.head(HEAD).to_numpy(dtype=str), expected)
    if widths and (spill := filled[top + 1 :, widths[top] :].any(1)).any():
        raise InputError(
            f"{place(name, top + 2 + int(spill.argmax()))}: more cells than the header "
            f"has. A cell that holds '{separator}' needs quotes around it."
        )
    rows = np.flatnonzero(filled.any(1) & (np.arange(len(grid)) > top))
    if len(rows) > limit:
        raise InputError(f"{name}: {len(rows):,} rows is over the limit of {limit:,}.")
    used = filled[top:].any(0)
    titles = [
        " ".join(title.split()) or f"column {i + 1}" for i, title in enumerate(grid.iloc[top])
    ]
    table = grid.iloc[rows, used].set_axis(np.array(titles)[used].tolist(), axis=1)
    twice = table.columns[table.columns.duplicated()]
    if clash := [
        title for title in twice if fold(title) in map(fold, expected) or len(expected) < 3
    ]:
        raise InputError(f"{place(name, top + 1)}: two columns are called '{clash[0]}'.")
    table = table.loc[:, ~table.columns.duplicated()]
    table.attrs = {"source": name, "separator": separator}
    return table


def _tidy(column: pd.Series) -> pd.Categorical:
    """Drop stray spaces, and the apostrophe that keeps text from being taken for a formula."""
    codes, values = pd.factorize(column)
    texts = [normalize("NFC", text).strip() for text in values.tolist()] + [""]
    texts = [t[1:] if t.startswith("'") and FORMULA.match(t) else t for t in texts]
    merged, distinct = pd.factorize(np.array(texts, dtype=object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(distinct, dtype=object))


def _header_row(head: np.ndarray, expected: Sequence[str]) -> int:
    """Of the rows as wide as the table, the first with the most expected names."""
    wanted = set(map(fold, expected))
    counts = (head != "").sum(1)
    width = np.median(counts[counts > 0][-10:]) if counts.any() else 0
    matches = np.array([len(wanted & set(map(fold, row))) for row in head])
    if matches.max() > 1:
        return int(matches.argmax())
    wide = counts >= max(min(2, width), min(width - 1, 0.8 * width))
    return int((wide * (1 + matches)).argmax())


def _read_delimited(text: str, name: str) -> tuple[pd.DataFrame, str, list[int]]:
    """The cells, their separator, and how many cells each of the first rows has."""
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{name}: it has more rows than the limit of {MAX_CANDIDATES:,}.")
    if "\0" in text:
        raise InputError(f"{name}: this is not a text table. Save it as CSV or XLSX.")
    if not text.strip():
        return pd.DataFrame(), ",", []
    stream = io.StringIO(text, newline=None)
    sample = "".join(line for line in islice(stream, HEAD) if line.strip())
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
        separator = (dialect and dialect.delimiter) or ","
        stream.seek(0)
        widths = [len(row) for row in islice(csv.reader(stream, delimiter=separator), HEAD)]
        stream.seek(0)
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            grid = pd.read_csv(
                stream,
                sep=separator,
                names=range(max(widths) + 1),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                index_col=False,
                skipinitialspace=separator != "\t",
            )
    except (csv.Error, clevercsv.Error, pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(f"{name}: look for a stray quote or separator. {error}".strip()) from None
    return grid, separator, widths


def _read_workbook(path: Path, name: str, expected: Sequence[str]) -> pd.DataFrame:
    """The worksheet that has the most expected names near its top."""
    from openpyxl import load_workbook  # a quarter of a second that CSV users are spared

    wanted, grids = set(map(fold, expected)), {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles that openpyxl drops
            book = load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    sheet.reset_dimensions()
                    rows = islice(sheet.iter_rows(), MAX_LINES)
                    grids[sheet.title] = [[_cell_text(cell) for cell in row] for row in rows]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        raise InputError(f"{name}: this is not an XLSX workbook, or it is locked.") from None
    scores = {
        title: max(len(wanted & set(map(fold, row))) for row in rows[:HEAD])
        for title, rows in grids.items()
        if sum(map(any, rows[:HEAD])) > 1
    }
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{name}: the table could be on worksheet '{best[0]}' or '{best[1]}'. "
            "Keep one table in each file."
        )
    columns = zip_longest(*(grids[best[0]] if best else []), fillvalue="")
    return pd.DataFrame(dict(enumerate(columns)), dtype=object)


def _cell_text(cell: Any) -> str:
    """As Excel shows it, but unrounded. It stores a typed 85% as 0.85."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        percent = "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
        return f"{100 * value:.15g}%" if percent else number_text(value)
    return "" if value is None else str(value)


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def sheet_bytes(table: pd.DataFrame, suffix: str) -> bytes:
    """A file in which no text can run as a formula."""
    if suffix == ".xlsx":
        return _workbook_bytes(table)

    def text(value: object) -> str:
        if isinstance(value, float):
            return number_text(value)
        return "'" * bool(isinstance(value, str) and FORMULA.match(value)) + str(value)

    columns = {}
    for name in table:
        codes, values = pd.factorize(table[name])
        columns[text(name)] = np.array([*map(text, values.tolist()), ""], dtype=object)[codes]
    content = pd.DataFrame(columns, dtype=object).to_csv(index=False, lineterminator="\n")
    return content.encode("utf-8" if content.isascii() else "utf-8-sig")  # Excel needs the mark


def _workbook_bytes(table: pd.DataFrame) -> bytes:
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="openpyxl") as writer:
        table.to_excel(writer, index=False, sheet_name="plate", freeze_panes=(1, 0))
        for column in writer.sheets["plate"].columns:
            width = max(len(str(cell.value or "")) for cell in column)
            writer.sheets["plate"].column_dimensions[column[0].column_letter].width = min(
                50, width + 4
            )
            for cell in column:
                if cell.value and cell.data_type in ("f", "e", "s"):
                    cell.data_type, cell.number_format = "s", "@"
    return stream.getvalue()
