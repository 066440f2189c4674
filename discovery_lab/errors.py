"""The one exception for bad input, and the pieces of its messages."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from unicodedata import normalize


class InputError(ValueError):
    """Something the user can mend. The message names the place and the cause."""


def place(table: str, row: Hashable, column: Hashable = None) -> str:
    """Rows gathered from several sheets are labelled (file, row)."""
    if isinstance(row, tuple) and len(row) == 2:
        table, row = row
    return f"{table}, row {row}" + ("" if column is None else f", column '{column}'")


def fold(text: object) -> str:
    """Text without its letter case, stray spaces or choice among equivalent characters."""
    return " ".join(normalize("NFKC", str(text)).split()).casefold()


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    folded = {fold(choice): choice for choice in choices}
    if close := get_close_matches(fold(word), folded, n=1, cutoff=0.5):
        return f"Did you mean '{folded[close[0]]}'?"
    shown = ", ".join(f"'{choice}'" for choice in list(folded.values())[:12])
    return f"Choose from: {shown}{', ...' if len(folded) > 12 else ''}."


def find_name(name: object, choices: Iterable[Hashable]) -> Hashable | None:
    """The choice spelled like `name`: exactly, or else uniquely but for case and spaces."""
    choices = list(choices)
    close = [c for c in choices if c == name] or [c for c in choices if fold(c) == fold(name)]
    return close[0] if len(close) == 1 else None


def require_name(name: object, choices: Iterable[Hashable], missing: str) -> Hashable:
    choices = list(choices)
    if (found := find_name(name, choices)) is None:
        raise InputError(f"{missing} '{name}'. {did_you_mean(name, choices)}")
    return found


def require_column(name: object, columns: Iterable[Hashable], table: str) -> Hashable:
    return require_name(name, columns, f"{table}: there is no column")
