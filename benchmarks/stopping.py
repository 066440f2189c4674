"""How often the planner stops rightly, and how honest its intervals are, on simulated labs."""

import argparse
from typing import Any

import numpy as np
import pandas as pd

from discovery_lab.figures import interval
from discovery_lab.parallel import run_jobs
from discovery_lab.simulation import FAMILIES, Lab

ERRORS = ("noise", "batch_error", "drift")


def campaign(seed: int, policy: str, plate: int, errors: dict[str, float]) -> dict[str, Any]:
    family = list(FAMILIES)[seed % len(FAMILIES)]
    lab = Lab(family, seed, margin=-3.0 if seed % 3 == 0 else 9.0, **errors)
    planner, overall, top = lab.planner(policy=policy), [], []
    for results, status in lab.campaign(planner, plate, len(lab.truth) // 3):  # noqa: B007
        belief = planner.predict(results)
        covered = (np.abs(belief["mean"] - lab.truth) <= 2 * belief["sd"]).to_numpy()
        overall.append(covered.mean())
        top.append(covered[np.argsort(-belief["mean"].to_numpy())[:10]].mean())
    return {
        "family": family,
        "reachable": lab.margin > 0,
        "verdict": lab.verdict(status),
        "experiments": len(results),
        "overall": np.mean(overall),
        "top": np.mean(top),
        "overall at the end": overall[-1],
        "top at the end": top[-1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--labs", type=int, default=300)
    parser.add_argument("--plate", type=int, default=6)
    parser.add_argument("--policy", default="pursuit")
    for error in ERRORS:
        parser.add_argument(f"--{error.replace('_', '-')}", type=float, default=getattr(Lab, error))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.labs)
    errors = {error: getattr(options, error) for error in ERRORS}
    plans = [(seed, options.policy, options.plate, errors) for seed in seeds]
    runs = pd.DataFrame(run_jobs(campaign, plans, label="Labs"))
    reachable = runs[runs.reachable]
    shares = {
        "wrong commit, of all": runs.verdict == "wrong commit",
        "wrong unreachable, of all": runs.verdict == "wrong unreachable",
        "right commit, of reachable": reachable.verdict == "commit",
        "right unreachable, of the rest": runs[~runs.reachable].verdict == "unreachable",
    } | {f"coverage, {name}": runs[name] for name in runs.columns[4:]}
    for name, values in shares.items():
        print(f"{name:34}{interval(values, (0, 1)).text('.1%')}")
    print(f"{'experiments, reachable':34}{interval(reachable.experiments).text('.1f')}")
    print(pd.crosstab([runs.reachable, runs.family], runs.verdict).to_string())
    print(runs.groupby("family")[["overall", "top"]].mean().round(3))


if __name__ == "__main__":
    main()
