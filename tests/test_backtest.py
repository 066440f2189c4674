import socket

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

from discovery_lab import InputError, Planner
from discovery_lab.backtest import Replay
from discovery_lab.simulation import Lab
from discovery_lab.studies import wetlab

LAB = Lab("smooth", 2)
TABLE = LAB.candidates.assign(price=np.arange(216) % 7 + 1, y=LAB.truth)
REPLAY = Replay.of(TABLE, response="y", cost="price")


def test_the_planner_sees_only_what_it_has_bought(monkeypatch):
    calls, suggest = [], Planner.suggest

    def spy(planner, results, count):
        assert "y" not in planner.library.frame
        calls.append((list(results.index), list((plate := suggest(planner, results, count)).index)))
        return plate

    monkeypatch.setattr(Planner, "suggest", spy)
    (run,) = REPLAY.run(["pursuit"], [3], plate=2, jobs=1).itertuples()
    hits = set(TABLE.nlargest(2, "y").index)
    seen = [row for row in np.random.default_rng(3).permutation(216) if row not in hits][:5]
    for shown, bought in calls:
        assert shown == seen
        assert not hits & set(seen)
        seen = seen + bought
    assert (run.found, run.experiments, run.money) == (
        True,
        len(seen) - 5,
        TABLE.price[seen[5:]].sum(),
    )


def test_the_planner_beats_random_search():
    runs = REPLAY.run(["pursuit", "random"], range(4), plate=3, limit=45, jobs=1)
    mean = runs.groupby("policy").experiments.mean()
    assert mean["pursuit"] < 0.7 * mean["random"]


def test_replicates_are_averaged_and_goal_min_takes_the_lowest():
    replay = Replay.of(
        pd.concat([TABLE, TABLE.assign(y=TABLE.y + 2)]), response="y", goal="min", cost="price"
    )
    np.testing.assert_allclose(replay.values, LAB.truth + 1)
    assert set(np.flatnonzero(replay.hits)) == set(TABLE.nsmallest(2, "y").index)
    with pytest.raises(InputError, match="0 of 216"):
        Replay.of(TABLE, response="y", target=1000)


def test_processes_and_a_cluster_give_the_serial_results():
    def run(**where):
        return REPLAY.run(["pursuit"], range(3), limit=6, **where)

    serial = run(jobs=1)
    pd.testing.assert_frame_equal(run(jobs=2), serial)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        pd.testing.assert_frame_equal(run(scheduler=cluster.scheduler_address), serial)
        text, _ = wetlab.study(2, scheduler=cluster.scheduler_address)
    assert text == wetlab.study(2, jobs=1)[0]
    assert text.count("\n## ") == 4


def test_an_unreachable_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("discovery_lab.parallel.CONNECT_SECONDS", 1)
    with socket.socket() as silent:  # a port of our own, on which nothing listens
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Cannot reach"):
            REPLAY.run(["random"], [0], scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
