"""A whole project in a simulated lab, left behind as a real folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from discovery_lab.bench.columns import describe
from discovery_lab.bench.project import Project, create
from discovery_lab.simulation import Lab
from discovery_lab.terminal import number, percent, say

PLATE, BUDGET = 6, 6000


def run_demo(folder: Path, seed: int) -> tuple[Project, pd.DataFrame, Lab]:
    lab = Lab("reaction", seed)
    codes, ligands = pd.factorize(lab.candidates["ligand"])
    price = np.random.default_rng(seed).integers(3, 16, len(ligands))[codes] * 10
    table = lab.candidates.assign(price=price).astype(str)
    table.attrs = {"source": "the demo", "separator": ","}
    layout = describe(table, "yield", "price", (), ())
    create(folder, layout, goal="max", target=lab.target, budget=BUDGET, plate_size=PLATE)
    say(f"A simulated coupling reaction: {len(table)} candidates and a budget of {BUDGET}.")
    say(f"The target is a yield of {lab.target:g}. Readings have noise, plate offsets and drift.\n")

    project = Project(folder)
    with project.lock:
        results, day = project.read_results(), 0
        while project.planner.status(results).decision == "continue":
            plate = project.planner.suggest(results, PLATE)
            positions = project.planner.library.frame.index.get_indexer(plate.index)
            measured = lab.measure(plate.set_axis(positions), day).set_axis(plate.index)
            path = project.add_plate(plate, measured.assign(date=measured["date"].dt.date))
            results, day = project.read_results(), day + 1
            status = project.planner.status(results)
            say(
                f"{path.name}: top reading {measured['yield'].max():.1f}, spent "
                f"{number(status.spent)}, leader's chance {percent(status.probability)}"
            )
    return project, results, lab
