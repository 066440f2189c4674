"""What the commands print about a project."""

import json
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from discovery_lab.bench import wording
from discovery_lab.bench.project import Project
from discovery_lab.errors import place
from discovery_lab.terminal import number, percent, say, show_table

if TYPE_CHECKING:
    from discovery_lab.assessment import Status

SUSPECTS_SHOWN = 5


def command(name: str, folder: Path, *more: str) -> str:
    return subprocess.list2cmdline(["discovery-lab", name, str(folder), *more])


def warnings(project: Project, results: pd.DataFrame, status: "Status") -> None:
    for note in project.notes:
        say(f"Note: {note}")
    suspects = wording.suspects(project.planner, results, status)
    for suspect in suspects[:SUSPECTS_SHOWN]:
        say(f"Suspicious reading: {suspect}. If it is a slip, edit the cell.")
    if more := suspects[SUSPECTS_SHOWN:]:
        say(f"The report lists {len(more)} more.")


def standing(project: Project, results: pd.DataFrame, status: "Status") -> None:
    say(f"Decision: {status.decision}. {status.reason}")
    for line in wording.standing(project.planner, results, status):
        say(line)
    warnings(project, results, status)


def advice(project: Project, status: "Status") -> str:
    folder = project.folder
    if status.decision in ("commit", "unreachable"):
        return (
            f"Next: {command('report', folder)}\n"
            f"Or, to plan more all the same: {command('next', folder, '--anyway')}"
        )
    if status.pending:
        return f"Next: fill in the pending results, then run: {command('next', folder)}"
    if status.decision == "out_of_budget":
        return f"Next: allow more in project.toml, or sum up with: {command('report', folder)}"
    return f"Next: {command('next', folder)}"


def status_json(project: Project, status: "Status") -> str:
    best = None
    if status.best is not None:
        (best,) = project.planner.library.frame.loc[[status.best], list(project.factors)].to_dict(
            "records"
        )
    suspects = [place("results", row) for row in status.suspects]
    return json.dumps(vars(status) | {"best": best, "suspects": suspects, "notes": project.notes})


def plate(project: Project, rows: pd.DataFrame, status: "Status") -> None:
    name, settings = project.planner.column_for, project.settings
    names = [*project.planner.library.names, *[project.role("type")] * bool(settings.types)]
    lines = []
    for position, (_, row) in enumerate(rows.astype(object).iterrows(), 1):
        guess = [
            wording.prediction(row[name("mean")], row[name("sd")]),
            percent(row[name("probability")]),
            f"{row[name('bits')]:.2f}",
        ]
        lines.append(
            [
                str(position),
                ", ".join(wording.cell(row[factor]) for factor in names),
                *(["-"] * 3 if status.best is None else guess),
                number(row[name("total_price")]),
                row[name("reason")],
            ]
        )
    show_table(
        ["#", ", ".join(map(str, names)), "predicted", "chance", "bits", "price", "why"], lines
    )
    aim = "beating the best so far" if settings.target is None else "meeting the target"
    if status.best is not None:
        say(f"Chance: of {aim}. +/-: two deviations. Bits: expected information.")
