"""Text, tables and progress bars that fit 80 columns and any console's encoding."""

import math
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, TypeVar

from rich import box
from rich.console import Console
from rich.progress import Progress, track
from rich.table import Table
from typer import Option

Item = TypeVar("Item")
Jobs = Annotated[int, Option(metavar="N", help="Processes to use; -1 is one per core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def console(*, errors: bool = False) -> Console:
    return Console(stderr=errors, markup=False, highlight=False, emoji=False)


def say(text: str = "") -> None:
    """Wrap between words, but never within a path or a command that may be copied."""
    for line in text.split("\n"):
        whole = "discovery-lab " in line
        width = shutil.get_terminal_size().columns - 1
        print(
            line
            if whole
            else textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
        )


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.MARKDOWN, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def progress(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    stream = console(errors=True)
    return track(
        items, label, total, console=stream, transient=True, disable=not stream.is_terminal
    )


@contextmanager
def working(label: str) -> Iterator[None]:
    """A moving bar for work whose length is not known."""
    stream = console(errors=True)
    with Progress(console=stream, transient=True, disable=not stream.is_terminal) as bar:
        bar.add_task(label, total=None)
        yield


def number(value: float, digits: int = 3) -> str:
    """So many significant digits, but whole numbers in full."""
    if math.isfinite(value) and 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def percent(share: float) -> str:
    """Rounded down, so that 94.9% never reads as the 95% that a commit needs."""
    if 0 < share < 0.01:
        return "<1%"
    return f"{min(math.floor(100 * share + 1e-9), 99)}%"
