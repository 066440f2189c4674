"""Time every command and call on small and large made-up tables, and BayBE where it can follow."""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from measure import run_process
from peers import Baybe

from discovery_lab import Planner
from discovery_lab.studies import regret1d

# name: candidates, numeric factors, levels of each categorical factor, results, plates, file type
CASES = {
    "tiny": (50, 2, (), 5, (1, 8), "csv"),
    "typical": (2_000, 2, (12, 4, 4), 30, (1, 4, 8, 96), "csv"),
    "workbook": (10_000, 3, (12, 4), 100, (8,), "xlsx"),
    "wide": (5_000, 50, (5,) * 10, 100, (8,), "csv"),
    "levels": (20_000, 1, (2_000, 50), 100, (8,), "csv"),
    "100k": (100_000, 4, (12, 4), 200, (8,), "csv"),
    "million": (1_000_000, 4, (12, 4), 200, (8,), "csv"),
    "history": (10_000, 4, (12, 4), 2_000, (96,), "csv"),
}
LAB = [sys.executable, "-m", "discovery_lab"]


def make(name: str, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """Candidates, results in batches of 24, and a target that none of them meets."""
    size, numeric, levels, measured, *_ = CASES[name]
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 101, (size, numeric)) / 100
    table = pd.DataFrame(x, columns=[f"x{i}" for i in range(numeric)])
    y = np.cos(4 * x + rng.normal(size=numeric)) @ 0.7 ** np.arange(numeric)
    for i, count in enumerate(levels):
        codes = rng.integers(count, size=size)
        table[f"c{i}"] = np.array([f"level {j}" for j in range(count)], dtype=object)[codes]
        y = y + 0.5 ** (i + 1) * rng.normal(size=count)[codes]
    first = ~table.duplicated().to_numpy()
    table, y = table[first].reset_index(drop=True), y[first]
    table["price"] = rng.uniform(1, 10, len(table)).round(2)
    target = np.quantile(y, 0.999)
    rows = rng.choice(np.flatnonzero(y < target - 0.2), measured, replace=False)
    results = table.iloc[rows].assign(y=y[rows] + rng.normal(0, 0.05, measured))
    return table, results.assign(batch=np.arange(measured) // 24), float(target)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def time_calls(name: str) -> None:
    """Each call on a new planner, so that none profits from another's fit."""
    table, results, target = make(name)

    def new() -> Planner:
        return Planner(table, "y", cost="price", target=target)

    times = {"Planner": seconds(new)}
    times |= {f"suggest {n}": seconds(new().suggest, results, n) for n in CASES[name][4]}
    if name != "million":
        for call in ("predict", "status", "rank", "hypotheses"):
            times[call] = seconds(getattr(new(), call), results)
    print(f"{name}, API:", "; ".join(f"{call} {t:.2f} s" for call, t in times.items()), flush=True)


def time_commands(name: str, folder: Path) -> None:
    (table, results, target), (*_, plates, suffix) = make(name), CASES[name]
    write = pd.DataFrame.to_excel if suffix == "xlsx" else pd.DataFrame.to_csv
    project, source = folder / name, folder / f"{name}.{suffix}"
    write(table, source, index=False)
    goal = ["--response", "y", "--goal", "max", "--cost", "price", f"--target={target}"]
    costs = {"init": run_process([*LAB, "init", str(project), str(source), *goal])}
    write(results, project / "results" / f"done.{suffix}", index=False)
    for command in ("status", "rank", "report") if name != "million" else ():
        costs[command] = run_process([*LAB, command, str(project)])
    for count in plates:
        costs[f"next {count}"] = run_process(
            [*LAB, "next", str(project), "--anyway", f"--count={count}"]
        )
        next(project.glob("results/round-*")).unlink()
    print(f"{name}, commands:", "; ".join(f"{c} {cost}" for c, cost in costs.items()), flush=True)


def beside_baybe() -> None:
    ours, theirs = [], []
    for seed in range(6):
        table, results, target = make("typical", seed)
        results = results.drop(columns="batch")
        ours.append(seconds(Planner(table, "y", cost="price", target=target).suggest, results, 4))
        peer = Baybe(table.drop(columns="price"), "y", "max", seed)
        peer.campaign.add_measurements(results.drop(columns="price"))
        theirs.append(seconds(peer.campaign.recommend, 4))
    a, b = np.median(ours[1:]), np.median(theirs[1:])  # the first of each warms up
    print(f"typical, plate of 4: suggest {a:.3f} s, BayBE's recommend {b:.2f} s, {b / a:.1f} times")


def fixed_costs(folder: Path) -> None:
    print(
        "import torch:", min(run_process([sys.executable, "-c", "import torch"]) for _ in range(3))
    )
    print("--help:", run_process([*LAB, "--help"]))
    print("demo:", run_process([*LAB, "demo", str(folder / "demo")]))
    regret1d.run_trials("thompson", 200, 50, 1)  # warm up
    batch = sum(seconds(regret1d.run_trials, policy, 200, 50, 0) for policy in regret1d.POLICIES)
    plans = itertools.product(regret1d.POLICIES, range(200))
    loop = sum(seconds(regret1d.run_trials, policy, 1, 50, seed) for policy, seed in plans)
    print(f"regret1d: {batch:.2f} s as a batch, {loop:.1f} s in a loop, {loop / batch:.0f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"fixed, baybe, {', '.join(CASES)}; default: all")
    with tempfile.TemporaryDirectory() as folder:
        for part in parser.parse_args().parts or ["fixed", *CASES, "baybe"]:
            if part == "fixed":
                fixed_costs(Path(folder))
            elif part == "baybe":
                beside_baybe()
            else:
                time_calls(part)
                time_commands(part, Path(folder))


if __name__ == "__main__":
    main()
