"""The planner as its users call it, on the faults that other planners have had."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from discovery_lab import InputError, Planner
from discovery_lab.policies import POLICIES
from discovery_lab.simulation import Lab

LINE = pd.DataFrame({"x": range(1, 21)})
GRID = pd.DataFrame(
    itertools.product(
        ["XPhos", "SPhos", "CO", "Co"], [90, 105, 120], [0.1, 0.2, 0.3], [False, True]
    ),
    columns=["ligand", "temperature", "conc", "stir"],
)
TRUTH = (
    GRID.ligand.map({"XPhos": 50, "SPhos": 30, "CO": 10, "Co": 20})
    + GRID.temperature / 3
    + 20 * GRID.conc
)
SOME = GRID.assign(y=TRUTH).iloc[::5]


def line(xs, ys, **columns):
    return pd.DataFrame({"x": xs, "y": ys, **columns})


def test_asking_for_more_than_there_is_says_why():
    plate = Planner(LINE.head(2), "y").suggest(None, count=5)
    assert sorted(plate.x) == [1, 2]
    assert "2 of the 5" in plate.attrs["note"]


@pytest.mark.parametrize("known", [SOME, SOME.head(0)])
def test_asking_twice_gives_a_new_full_plate_and_charges_the_first(known):
    planner = Planner(GRID.assign(price=3), "y", cost="price", target=95)
    first = planner.suggest(known, 6)
    results = pd.concat([known, first])
    second = planner.suggest(results, 6)
    assert len({*first.index, *second.index}) == 12
    assert planner.status(results).spent == 3 * (len(known) + 6)


def test_goal_min_heads_for_low_values():
    planner, results = Planner(LINE, "y", goal="min"), line(range(6, 15), range(1, 10))
    assert planner.suggest(results).x.item() < 6
    assert LINE.x[planner.status(results).best] <= 6


def test_only_listed_combinations_are_proposed_and_categories_suffice():
    three = pd.DataFrame({"a": list("ppq"), "b": list("rsr")}, index=["one", "two", "three"])
    plate = Planner(three, "y").suggest(three.assign(y=[1, 5, 6]), 4)
    assert len(plate) > 0
    pd.testing.assert_frame_equal(plate[["a", "b"]], three.loc[plate.index])


@pytest.mark.parametrize("target", [80, None])
def test_a_standout_is_repeated_only_until_confirmed(target):
    truth = pd.Series(np.where(LINE.x == 9, 95.0, 20 + LINE.x % 3), index=LINE.index)
    planner, results = Planner(LINE, "y", target=target), LINE.assign(y=truth).iloc[::2]
    for _ in range(10):
        results = pd.concat([results, planner.suggest(results).assign(y=truth)])
    assert 2 <= (results.x == 9).sum() <= 3
    assert planner.status(results).best == 8
    assert planner.status(results).decision == ("commit" if target else "continue")


def test_replicates_both_count_and_inform_the_noise():
    planner, xs, ys = Planner(LINE, "y"), [2, 6, 15, 19, 10, 10], [30, 37, 50, 55]
    apart, alike = (planner.predict(line(xs, [*ys, *pair])).loc[9] for pair in ([40, 46], [43, 43]))
    assert apart["mean"] == pytest.approx(43, abs=1.5)
    assert apart["sd"] > 1.5 * alike["sd"]


@pytest.mark.parametrize("name", ["yield", "test", "Yield (%)", "mean", "batch", "reason"])
def test_any_response_name_works(name):
    planner, results = Planner(GRID, name, target=95), SOME.rename(columns={"y": name})
    plate = planner.suggest(results, 2)
    assert name not in plate
    assert plate.index.equals(Planner(GRID, "y", target=95).suggest(SOME, 2).index)


def test_a_failed_run_is_charged_avoided_and_given_no_value():
    planner = Planner(GRID, "y", target=95, budget=100)
    top = planner.suggest(SOME)
    results = pd.concat([SOME, top.assign(y="failed")])
    assert planner.status(results).spent == len(SOME) + 1
    assert top.index[0] not in planner.suggest(results, 72).index
    pd.testing.assert_frame_equal(planner.predict(results), planner.predict(SOME))


def test_failures_make_their_surroundings_less_attractive():
    wide = pd.DataFrame({"x": range(101)})
    valley = line([30, 40, 50, 60, 70], [5, 2, 1, 2, 5])
    for side in (0, 88):
        results = pd.concat([valley, line(range(side, side + 13, 3), "failed")])
        assert abs(Planner(wide, "y", target=12).suggest(results).x.item() - side) > 50


def test_one_lucky_reading_is_no_commit():
    results = line(
        [3, 10, 10, 10, 10, 15, 15, 15, 19, 19, 19], [93, 90, 91, 90, 91, 60, 68, 76, 40, 48, 56]
    )
    assert Planner(LINE, "y", target=92).status(results).decision == "continue"
    assert Planner(LINE, "y", target=50).status(results.head(1)).decision == "continue"


@pytest.mark.parametrize("column", ["batch", "instrument"])
def test_an_offset_goes_to_its_plate(column):
    xs = np.array([1, 5, 9, 13, 17, 20, 3, 5, 9, 13, 7, 11, 15, 19])
    later = np.arange(14) >= 7
    results = line(xs, 50 + xs / 2 + 10 * later, **{column: later})
    mean = Planner(LINE, "y").predict(results)["mean"].to_numpy()
    assert np.ptp(mean - LINE.x / 2) < 2


def test_older_results_count_for_less():
    dates = ["2026-01-05"] * 3 + ["2026-12-01"] * 3
    results = line([4, 10, 16] * 2, [30, 40, 50, 45, 60, 62], date=dates)
    assert Planner(LINE, "y").predict(results)["mean"][9] > 51


@pytest.mark.parametrize(
    ("slip", "options"), [(850, {}), (250, {}), (120, {"plausible_range": (0, 100)})]
)
def test_a_typing_slip_is_named_and_carries_no_commit(slip, options):
    planner = Planner(GRID, "y", target=99, **options)
    status = planner.status(SOME.assign(y=SOME.y.mask(SOME.index == 10, slip)))
    assert status.decision == "continue"
    assert status.suspects == (10,)
    assert planner.status(SOME).suspects == ()


def test_a_dear_row_is_not_bought_at_the_start():
    priced = LINE.assign(price=[100] + [1] * 19)
    for seed in range(5):
        assert 0 not in Planner(priced, "y", cost="price", seed=seed).suggest(None, 8).index


def test_at_equal_information_the_cheaper_wins():
    twins = pd.DataFrame({"name": list("abcde"), "price": [1, 1, 1, 800, 50]})
    planner = Planner(twins, "y", cost="price", target=9, repeats=False, policy="information")
    assert planner.suggest(twins.head(3).assign(y=[2, 7, 5])).name.item() == "e"


def test_conditions_outside_the_library_count_as_they_were_run():
    planner, base = Planner(LINE.assign(price=LINE.x), "y", cost="price"), [1, 5, 15, 20]
    at = {x: planner.predict(line([*base, x], [1, 2, 2, 1, 9]))["mean"] for x in (10, 10.4)}
    assert at[10.4][9] > 6
    assert at[10.4][10] - at[10.4][8] > at[10][10] - at[10][8] + 0.2
    assert planner.status(line([10.4], [9])).spent == 10


def test_levels_match_whatever_their_case_unless_two_do():
    planner = Planner(GRID, "y")
    sloppy = SOME.replace({"ligand": {"XPhos": "xphos ", "SPhos": " SPHOS"}}).astype({"stir": str})
    pd.testing.assert_frame_equal(planner.predict(sloppy), planner.predict(SOME))
    mean = planner.predict(SOME)["mean"]
    assert mean[GRID.ligand == "Co"].mean() > mean[GRID.ligand == "CO"].mean() + 5


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("ligand", "XPhso", "Did you mean 'XPhos'"),
        ("ligand", "co", "'CO' or 'Co'"),
        ("temperature", None, "empty"),
        ("temperature", "hot", "not a number"),
        ("y", "n/a", "failed"),
        ("y", np.inf, "not a number"),
        ("date", "soon", "not a date"),
        ("date", "01/02/2027", "day-first"),
        ("price", -1, "negative"),
    ],
)
def test_a_bad_cell_is_named(column, value, message):
    results = SOME.assign(date="2027-01-01", price=1).astype(object)
    results.loc[10, column] = value
    with pytest.raises(InputError, match=f"row 10, column '{column}'.*{message}"):
        Planner(GRID.assign(price=1), "y", cost="price").status(results)


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        (GRID, {"goal": "up"}, "goal"),
        (GRID, {"budget": -1}, "budget"),
        (GRID, {"targt": 1}, "'target'"),
        (GRID, {"target": np.nan}, "finite"),
        (GRID, {"cost": "conk"}, "'conc'"),
        (GRID.head(0), {}, "no cand"),
        ([1, 2], {}, "DataFrame"),
        (LINE.where(LINE != 4), {}, "row 3, column 'x'"),
    ],
)
def test_bad_options_are_named(candidates, options, message):
    with pytest.raises(InputError, match=message):
        Planner(candidates, "y", **options)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("values", [[], [5.0], [0.0] * 6, [1, 4, 2, 8, 5, 7]])
def test_every_policy_plans_from_thin_results_and_free_experiments(policy, values):
    planner = Planner(LINE.assign(price=0), "y", cost="price", budget=0, target=9, policy=policy)
    results = line(range(1, len(values) + 1), values)
    plate = planner.suggest(results, 4)
    assert plate.index.nunique() == 4
    assert np.isfinite(plate[["mean", "sd", "probability", "bits"]].to_numpy()).all()
    assert planner.status(results).decision == "continue"


def test_the_first_plate_spreads_out():
    assert np.diff(sorted(Planner(LINE, "y").suggest(None, 4).x)).min() >= 3


def test_each_decision():
    results = LINE.assign(y=100 - (LINE.x - 12) ** 2 / 2 + np.sin(LINE.x * 9) / 2)
    commit = Planner(LINE, "y", target=90).status(results)
    assert (commit.decision, commit.probability >= 0.95, results.y[commit.best] > 90) == (
        "commit",
        True,
        True,
    )
    assert Planner(LINE, "y", target=120).status(results).decision == "unreachable"
    assert len(Planner(LINE, "y", target=120).suggest(results, 2)) == 2
    broke = Planner(LINE, "y", target=99, budget=6.5)
    assert broke.status(results.head(6)).decision == "out_of_budget"
    assert "budget" in broke.suggest(results.head(6)).attrs["note"]


def test_a_flat_start_is_no_reason_to_give_up():
    lab = Lab("peaks", 0)
    floor = lab.candidates.sample(12, random_state=0).assign(**{"yield": np.sin(range(12)) + 1})
    assert lab.planner().status(floor).decision == "continue"


def test_pins():
    planner = Planner(GRID, "y", target=95)
    both = planner.suggest(SOME, 4, pins=["ligand = CO", "Temperature<100"])
    assert set(zip(both.ligand, both.temperature, strict=True)) == {("CO", 90)}
    assert (
        list(planner.suggest(SOME, 4, pins=["ligand=CO", "ligand=Co"]).ligand) == ["CO", "Co"] * 2
    )
    one = planner.suggest(SOME, 3, pins="ligand=CO, temperature=90 and conc=0.1 & stir=false")
    assert (one.index[0], len(one)) == (36, 3)
    for rule in ["ligand>CO", "colour=red", "temperature>900", "__import__('os')", "conc=a"]:
        with pytest.raises(InputError, match=r"(?i)pin"):
            planner.suggest(SOME, pins=rule)


def test_a_ranked_list_is_run_in_its_order():
    plate = Planner(GRID, "y").suggest(SOME, 3, order=GRID.loc[[7, 5, 41, 7, 2, 3]])
    assert list(plate.index) == [7, 41, 2]  # 5 is measured


def test_the_tree_rules_out_regions_and_reaches_candidates():
    results = GRID.assign(y=TRUTH).drop(index=[16, 17])
    tree = Planner(GRID, "y", target=95).hypotheses(results, depth=None).set_index("region")
    assert tree.ruled_out[tree.index.str.endswith("ligand=CO")].tolist() == [True]
    assert (tree[~tree.ruled_out].candidates == 1).sum() == 2
    assert tree.probability["whole library"] + tree.probability["no candidate"] == pytest.approx(1)


@pytest.mark.parametrize(("useful", "gain"), [(True, 1), (True, 1000), (False, 1)])
def test_a_screen_is_bought_only_while_it_tells_something(useful, gain):
    lab, rng = Lab("smooth", 1), np.random.default_rng(0)
    rows = rng.choice(np.flatnonzero(lab.truth < 75), 30, replace=False)
    truth = lab.truth[rows]
    screen = gain * (truth + rng.normal(0, 2, 30) if useful else rng.normal(40, 20, 30))
    results = pd.concat(
        [
            lab.candidates.iloc[rows].assign(y=y, type=kind)
            for y, kind in [(truth, "full"), (screen, "screen")]
        ]
    )
    planner = Planner(lab.candidates, "y", target=89, types={"screen": 40, "full": 1200})
    screens = (planner.suggest(results, 6).type == "screen").sum()
    assert screens >= 3 if useful else screens <= 1
    assert planner.status(results).spent == 30 * 1240


@given(st.lists(st.floats(0, 50), min_size=20, max_size=20), st.floats(0, 120), st.integers(1, 9))
def test_the_budget_holds(prices, budget, count):
    planner = Planner(LINE.assign(price=prices), "y", cost="price", budget=budget, target=30)
    results = None
    for response in (lambda p: p.x % 7, np.nan, "failed"):
        plate = planner.suggest(results, count)
        results = pd.concat([results, plate.assign(y=response)])
        assert results.price.sum() <= budget * (1 + 1e-9)
        if len(plate) < count:
            assert (
                np.delete(prices, results.index.to_numpy(int)) > budget - results.price.sum()
            ).all()


@given(st.integers(-7, 7), st.floats(-100, 100), st.integers(0, 99))
def test_units_and_row_order_change_nothing(exponent, shift, seed):
    scale = 1.7 * 10.0**exponent

    def convert(table):
        return (
            table.assign(temperature=table.temperature * scale + shift * scale)
            .sample(frac=1, random_state=seed)
            .iloc[:, ::-1]
        )

    plain, other = (
        Planner(GRID, "y", target=95),
        Planner(convert(GRID), "y", target=(95 + shift) * scale),
    )
    results = convert(SOME.assign(y=(SOME.y + shift) * scale))
    before, after = plain.predict(SOME), other.predict(results).sort_index()
    np.testing.assert_allclose(after["mean"] / scale - shift, before["mean"], rtol=1e-5)
    np.testing.assert_allclose(after["sd"] / scale, before["sd"], rtol=1e-5)
    assert other.suggest(results, 3).index.equals(plain.suggest(SOME, 3).index)


def test_no_global_state_and_no_input_changes():
    def state():
        return (
            torch.get_default_dtype(),
            torch.get_num_threads(),
            torch.is_grad_enabled(),
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            SOME.to_json(),
            GRID.to_json(),
        )

    before, planner = state(), Planner(GRID, "y", target=95)
    first = planner.suggest(SOME, 3)
    planner.status(SOME), planner.hypotheses(SOME)
    pd.testing.assert_frame_equal(planner.suggest(SOME, 3), first)
    assert state() == before


def test_a_lone_batch_is_as_good_as_none():
    planner = Planner(GRID, "y")
    pd.testing.assert_frame_equal(planner.predict(SOME.assign(batch="a")), planner.predict(SOME))
