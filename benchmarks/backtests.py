"""Experiments and money to a hit on six public tables, beside BayBE. See docs/results.md."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import Baybe

from discovery_lab import figures
from discovery_lab.backtest import Replay
from discovery_lab.parallel import run_jobs

GOALS = {
    "arylation": "max",
    "crossed_barrel": "max",
    "agnp": "min",
    "p3ht": "max",
    "autoam": "max",
    "perovskite": "min",
}


def baybe_campaign(replay: Replay, seed: int) -> dict:
    settings = replay.settings
    peer = Baybe(replay.candidates.drop(columns="price"), settings.response, settings.goal, seed)
    return replay.play(peer.propose, seed, plate=1, limit=75)


def measure(path: Path, goal: str, policy: str, seeds: range) -> tuple[pd.Series, pd.Series, float]:
    """Each seed's experiments (prices unseen) and money, and the seconds that the first took."""
    table = pd.read_csv(path)
    blind, priced = (
        Replay.of(table, response=table.columns[-1], goal=goal, cost="price", use_prices=seen)
        for seen in (False, True)
    )
    start = time.perf_counter()
    if policy == "baybe":
        runs = pd.DataFrame(run_jobs(baybe_campaign, [(blind, seed) for seed in seeds]))
        return runs["experiments"], runs["money"], time.perf_counter() - start
    experiments, seconds = blind.run([policy], seeds)["experiments"], time.perf_counter() - start
    return experiments, priced.run([policy], seeds)["money"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="NAME.csv for each table: factors, price, response"
    )
    parser.add_argument("--policies", nargs="+", default=["pursuit", "baybe"])
    parser.add_argument("--tables", nargs="+", default=list(GOALS))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for policy in options.policies:
        lines, means = [], []
        for name in options.tables:
            runs, money, seconds = measure(
                options.folder / f"{name}.csv", GOALS[name], policy, seeds
            )
            style = ".2f" if money.mean() < 10 else ".0f"
            lines.append(
                [
                    name,
                    figures.interval(runs).text(".1f"),
                    figures.interval(money).text(style),
                    f"{seconds:.1f}",
                ]
            )
            means.append([runs.mean(), money.mean()])
        lines.append(["geometric mean", *np.exp(np.log(means).mean(0)).round(2), ""])
        print(
            figures.table([policy, "experiments", "money", "seconds"], lines),
            end="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
