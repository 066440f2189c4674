"""The `discovery-lab` command. Heavy imports wait inside the commands, so that help is instant."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from discovery_lab.errors import InputError
from discovery_lab.studies import commands as studies
from discovery_lab.terminal import Jobs, Scheduler, number, say, show_table, working

if TYPE_CHECKING:
    from discovery_lab.bench.project import Project

app = typer.Typer(
    help="Plan the next plate within a budget, and know when to stop.",
    epilog="New here? Try: discovery-lab demo my-demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(studies.app, name="study")

Folder = Annotated[Path, Argument(metavar="DIR", help="The project folder.")]
Response = Annotated[str, Option(metavar="NAME", help="The column that is measured.")]
Goal = Annotated[str, Option(metavar="max|min", help="Whether more or less is better.")]
Target = Annotated[float | None, Option(metavar="X", help="The value that is good enough.")]
Cost = Annotated[str | None, Option(metavar="COLUMN", help="The column of prices.")]
Keep = Annotated[list[str] | None, Option(metavar="COLUMN", help="Is a factor, however it looks.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Is not a factor.")]


def _open(folder: Path) -> "Project":
    from discovery_lab.bench.project import Project

    return Project(folder)


@app.command(epilog="Example: discovery-lab demo my-demo")
def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")] = Path("demo"),
    seed: Annotated[int, Option(min=0, help="Which simulated lab.")] = 1,
) -> None:
    """Run a whole simulated project, and leave it to look at."""
    from discovery_lab.bench import display
    from discovery_lab.bench.demo import run_demo
    from discovery_lab.bench.report import write_report

    project, results, lab = run_demo(folder, seed)
    status = project.planner.status(results)
    say()
    display.standing(project, results, status)
    truth = lab.truth[project.planner.library.frame.index.get_loc(status.best)]
    say(f"The simulation's true yield there, which the planner never saw: {truth:.1f}.")
    say(f"\nNext: read {write_report(project, results)} and the sheets in {folder / 'results'}.")
    say("Then start your own: discovery-lab init --help")


@app.command(
    epilog="\b\nExamples:\n"
    "discovery-lab init work table.xlsx --response yield --goal max --target 90\n"
    "discovery-lab init work --factor ligand=A,B --factor hours=1,2,4\n"
    "    --response impurity --goal min --budget 20"
)
def init(
    folder: Folder,
    response: Response,
    goal: Goal,
    table: Annotated[Path | None, Argument(metavar="TABLE", help="A row per candidate.")] = None,
    target: Target = None,
    cost: Cost = None,
    budget: Annotated[float | None, Option(metavar="N", help="Money or, unpriced, runs.")] = None,
    factor: Annotated[list[str] | None, Option(metavar="NAME=a,b,c", help="Build a grid.")] = None,
    keep: Keep = None,
    ignore: Ignore = None,
) -> None:
    """Create a project from a table of candidates, or from a grid."""
    from discovery_lab.bench import columns, display, project

    project.require_unused(folder)
    if table and not factor:
        layout = columns.read_table(table, response, cost, keep or (), ignore or ())
    elif factor and not table:
        layout = columns.grid(factor, response, cost)
    else:
        raise InputError("Give either a TABLE of candidates or --factor options.")
    library, runs = project.create(folder, layout, goal=goal, target=target, budget=budget)
    show_table(["column", "read as"], layout.explanation.items())
    say(f"\nCreated {folder}: {len(library):,} candidates and {len(runs):,} results.")
    if len(runs) and budget is not None:
        say(
            f"Those results count as {number(runs.spent, 4)} spent of the budget of "
            f"{number(budget, 4)}."
        )
    say(f"To change a factor or a setting, edit {folder / 'project.toml'}.")
    say(f"Next: {display.command('next', folder)}")


@app.command(
    "next",
    epilog="\b\nExamples:\n"
    "discovery-lab next work --count 8\n"
    'discovery-lab next work --pin "ligand=XPhos" --pin "temperature>100"\n'
    "discovery-lab next work --from work/ranked-001.csv",
)
def next_plate(
    folder: Folder,
    count: Annotated[int | None, Option(metavar="N", help="Default: plate_size, or 4.")] = None,
    pin: Annotated[list[str] | None, Option(metavar="RULE", help="Sample only here.")] = None,
    order: Annotated[
        Path | None, Option("--from", metavar="SHEET", help="Follow its order.")
    ] = None,
    anyway: Annotated[bool, Option("--anyway", help="Plan more after a decision to stop.")] = False,
) -> None:
    """Plan the next plate, and write it as a new sheet to fill in."""
    from discovery_lab.bench import display

    project = _open(folder)
    with project.lock, working("Planning"):
        results = project.read_results()
        plate = project.planner.suggest(
            results,
            project.settings.plate_size if count is None else count,
            pins=pin or (),
            order=project.read_order(order) if order else None,
        )
        status = project.planner.status(results)
        stop = status.decision == "commit" or (
            status.decision == "unreachable" and not (pin or order)
        )
        path = None if plate.empty or (stop and not anyway) else project.add_plate(plate)
    if path is None:
        display.standing(project, results, status)
        say(f"No plate was written. {plate.attrs['note'] * plate.empty}".strip())
        say(display.advice(project, status))
        return
    display.plate(project, plate, status)
    price = plate[project.planner.column_for("total_price")].sum()
    left = "" if status.left is None else f", leaving {number(max(0, status.left - price), 4)}"
    say(f"\nWrote {path}. It costs {number(price, 4)}{left}. {plate.attrs['note']}".strip())
    if status.pending:
        say(f"{status.pending} earlier runs are still pending, and count as spent.")
    display.warnings(project, results, status)
    say(f"Next: run these, and type each {project.settings.response} (or 'failed') into the sheet.")
    say(f"Then: {display.command('next', folder)}")


@app.command(epilog="Example: discovery-lab rank work --count 30")
def rank(folder: Folder, count: Annotated[int, Option(metavar="N", help="How many.")] = 20) -> None:
    """List the best buys, committing to nothing."""
    from discovery_lab.bench import display

    project = _open(folder)
    with project.lock, working("Ranking"):
        results = project.read_results()
        ranked, status = project.planner.rank(results, count), project.planner.status(results)
        path = None if ranked.empty else project.add_ranking(ranked)
    if path is None:
        display.standing(project, results, status)
        say(f"There is nothing to rank.\n{display.advice(project, status)}")
        return
    display.plate(project, ranked, status)
    display.warnings(project, results, status)
    say(
        f"\nWrote {path}. Nothing is charged.\nNext: move or delete its rows as you see fit, then "
        "run:"
    )
    say(display.command("next", folder, "--from", str(path)))


@app.command(epilog="Example: discovery-lab status work")
def status(
    folder: Folder, as_json: Annotated[bool, Option("--json", help="For programs.")] = False
) -> None:
    """Give the decision, the best candidate and the money left."""
    from discovery_lab.bench import display

    project = _open(folder)
    with working("Weighing the results"):
        results = project.read_results()
        found = project.planner.status(results)
    if as_json:
        print(display.status_json(project, found))
    else:
        display.standing(project, results, found)
        say(display.advice(project, found))


@app.command(epilog="Example: discovery-lab report work")
def report(folder: Folder) -> None:
    """Write findings.md with plots, for deciding whether to go on."""
    from discovery_lab.bench import display
    from discovery_lab.bench.report import write_report

    project = _open(folder)
    with working("Writing the report"):
        results = project.read_results()
        path = write_report(project, results)
    display.standing(project, results, project.planner.status(results))
    say(f"Next: read {path} (in VS Code, Ctrl+Shift+V shows the plots).")


@app.command(epilog="Example: discovery-lab backtest done.csv --response yield --goal max")
def backtest(
    table: Annotated[Path, Argument(metavar="TABLE", help="Every row measured.")],
    response: Response,
    goal: Goal,
    target: Annotated[float | None, Option(metavar="X", help="Default: the best 1%.")] = None,
    cost: Cost = None,
    policy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="pursuit, information, chance, improvement, ucb, thompson, greedy or "
            "random. Repeat it to compare. Default: pursuit and random.",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Replays of each policy.")] = 30,
    first_seed: Annotated[int, Option(min=0)] = 0,
    count: Annotated[int, Option("--count", "--plate", min=1, help="Experiments a plate.")] = 1,
    limit: Annotated[int, Option(min=1, help="Give up after so many experiments.")] = 75,
    ignore_prices: Annotated[bool, Option("--ignore-prices", help="Choose blind to cost.")] = False,
    keep: Keep = None,
    ignore: Ignore = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the text and plot.")] = Path("backtest"),
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Replay a finished table, to see what each policy would spend."""
    from discovery_lab.backtest import FREE_ROWS, Replay
    from discovery_lab.bench import columns, replay_report, wording

    layout = columns.read_table(table, response, cost, keep or (), ignore or ())
    replay = Replay.of(
        layout.table, **layout.settings, goal=goal, target=target, use_prices=not ignore_prices
    )
    out.mkdir(parents=True, exist_ok=True)
    runs = replay.run(
        list(dict.fromkeys(policy or ["pursuit", "random"])),
        range(first_seed, first_seed + seeds),
        plate=count,
        limit=limit,
        jobs=jobs,
        scheduler=scheduler,
        label="Replaying",
    )
    setup = (
        f"{table.name}: {replay.hits.sum()} of {len(replay.values):,} conditions reach a "
        f"{layout.response} of {number(replay.settings.target or 0, 5)}. Factors: "
        f"{', '.join(layout.factors)}. Each of {seeds} seeds starts with {FREE_ROWS} free rows "
        f"and buys plates of {count} until a hit, or {limit} experiments. Means [95% intervals]."
    )
    say(setup + "\n")
    show_table(replay_report.HEADER, replay_report.summary(runs))
    say(f"\nNext: see the plot in {replay_report.write(runs, wording.escape(setup), out)}.")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for names beyond the console's encoding
    try:
        sys.exit(app(prog_name="discovery-lab", standalone_mode=False))
    except typer.TyperException as error:  # one line, where typer would give four
        message = error.format_message()
        sys.exit(message if message.startswith("Usage") else f"Error: {message} See --help.")
    except typer.Abort:
        sys.exit("Stopped.")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename or 'a file'}: {error.strerror or error}.")
