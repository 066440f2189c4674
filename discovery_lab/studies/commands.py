"""`discovery-lab study NAME`: options in, a figure and a text out."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from discovery_lab.errors import InputError
from discovery_lab.terminal import Jobs, Scheduler, say

if TYPE_CHECKING:
    from matplotlib.figure import Figure

app = typer.Typer(
    help="Run one of four studies, each with a figure and a short text.",
    epilog="Example: discovery-lab study regret1d --out studies",
    no_args_is_help=True,
    rich_markup_mode=None,
)
Out = Annotated[Path, Option(metavar="DIR", help="Where the text and figure go.")]
OUT = Path("outputs/studies")


def _publish(name: str, out: Path, study: Callable[[], tuple[str, "Figure"]]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out).close()  # fail before the work, not after it
    text, figure = study()
    figure.savefig(out / f"{name}.png")
    page = f"{text}\n\n![Results]({name}.png)\n"
    (out / f"{name}.md").write_text(page, encoding="utf-8", newline="\n")
    say("\n\n".join(part for part in text.split("\n\n") if not part.startswith("|")))
    say(f"\nNext: see the tables and the figure in {out / f'{name}.md'}.")


@app.command()
def wetlab(
    out: Out = OUT,
    seeds: Annotated[int, Option(min=2, help="Simulated labs for each claim.")] = 40,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Does the planner's policy earn its keep?"""
    from discovery_lab.studies.wetlab import study

    _publish("wetlab", out, lambda: study(seeds, jobs=jobs, scheduler=scheduler))


@app.command()
def derivatives(
    out: Out = OUT,
    designs: Annotated[int, Option(min=1, help="Further random starting designs.")] = 20,
    jobs: Jobs = -1,
) -> None:
    """Buy a value or a slope?"""
    from discovery_lab.studies.derivatives import study

    _publish("derivatives", out, lambda: study(designs, jobs))


@app.command()
def regret1d(
    out: Out = OUT,
    trials: Annotated[int, Option(min=2, max=20_000)] = 200,
    steps: Annotated[int, Option(min=2, max=1_000)] = 50,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Greedy, UCB and Thompson sampling with a known kernel."""
    from discovery_lab.studies.regret1d import study

    _publish("regret1d", out, lambda: study(trials, steps, seed))


@app.command()
def cartpole(
    out: Out = OUT,
    seeds: Annotated[int, Option(min=1, help="Runs of each optimiser and population.")] = 10,
    population: Annotated[list[int] | None, Option(min=8, help="Default: 20, 50, 100.")] = None,
    hidden: Annotated[int, Option(min=1, max=200, help="Width of the hidden layer.")] = 10,
    iterations: Annotated[int, Option(min=1)] = 200,
    deviation: Annotated[float, Option(help="Of the starting weights.")] = 10.0,
    jobs: Jobs = -1,
) -> None:
    """Policy search by the cross-entropy method and CMA-ES."""
    if not (find_spec("gymnasium") and find_spec("cmaes")):
        raise InputError("This study needs two more packages: pip install gymnasium cmaes")
    if not 0 < deviation < 1e6:
        raise InputError("--deviation must be above 0 and below 1e6.")
    from discovery_lab.studies.cartpole import Search, study

    search, sizes = Search(hidden, iterations, deviation), sorted(set(population or [20, 50, 100]))
    _publish("cartpole", out, lambda: study(search, sizes, seeds, jobs))
