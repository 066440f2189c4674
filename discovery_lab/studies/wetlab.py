"""Four claims about the planner, each tested against the same planner less one thing."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from discovery_lab import figures
from discovery_lab.figures import Estimate, interval
from discovery_lab.parallel import run_jobs
from discovery_lab.simulation import FAMILIES, TOP, TYPE_PRICES, Lab

PLATE, LIMIT, TYPED_LIMIT = 8, 72, 160
ERROR_FREE: dict[str, Any] = {"batch_error": 0, "drift": 0}
BUYERS: dict[str, dict[str, Any]] = {
    "pursuit (default)": {},
    "information": {"policy": "information"},
    "improvement per cost": {"policy": "improvement"},
    "improvement, blind": {"policy": "improvement", "use_prices": False},
    "ucb, blind": {"policy": "ucb", "use_prices": False},
    "thompson, blind": {"policy": "thompson", "use_prices": False},
}
Trial = dict[str, float]


def family(seed: int) -> str:
    return list(FAMILIES)[seed % len(FAMILIES)]


def buy(seed: int, arm: str) -> Trial:
    lab = Lab(family(seed), seed, typed=True, **ERROR_FREE)
    *_, (_, status) = lab.campaign(lab.planner(**BUYERS[arm]), PLATE, TYPED_LIMIT)
    return {"money": status.spent, "right": lab.verdict(status) == "commit"}


def roam(seed: int, arm: str) -> Trial:
    """Both arms share the first two plates. The third shows where each would go from there."""
    lab = Lab(family(seed), seed, **ERROR_FREE)
    *_, (start, status) = lab.campaign(lab.planner(policy="improvement"), PLATE // 2, PLATE)
    planner = lab.planner(policy=arm)
    gaps = (
        lab.x[planner.suggest(start, PLATE // 2).index]
        - lab.x[lab.candidates.index.get_loc(status.best)]
    )
    gaps = np.where(lab.candidates.dtypes.map(pd.api.types.is_numeric_dtype), gaps, gaps != 0)
    *_, (results, status) = lab.campaign(planner, PLATE // 2, LIMIT, start)
    return {
        "distance": np.linalg.norm(gaps, axis=1).mean(),
        "experiments": len(results),
        "right": lab.verdict(status) == "commit",
    }


def doubt(seed: int, arm: str) -> Trial:
    """Half of these labs have their target just out of reach."""
    lab = Lab(family(seed), seed, margin=9 if seed % 2 else -3)
    hide = ("batch", "date") if arm == "independent noise" else ()
    *_, (_, status) = lab.campaign(lab.planner(), PLATE, LIMIT, hide=hide)
    return {
        "wrong": lab.verdict(status) == "wrong commit",
        "right": lab.verdict(status) == "commit",
    }


def pin(seed: int, arm: str) -> Trial:
    """A needle stands in the poorer half of the library. The pin names its octant."""
    lab, rng = (
        Lab([f for f in FAMILIES if f != "reaction"][seed % 4], seed, **ERROR_FREE),
        np.random.default_rng(seed),
    )
    needle = int(rng.choice(np.flatnonzero(lab.truth < np.median(lab.truth))))
    sharpness = np.exp(-np.square(lab.x - lab.x[needle]).sum(1) / (2 * 0.12**2))
    lab.truth = 0.7 * lab.truth * (1 - sharpness) + TOP * sharpness
    middle, place = lab.candidates.median(), lab.candidates.iloc[needle]
    rule = ", ".join(f"{n}{'>' if place[n] > middle[n] else '<'}{middle[n]}" for n in middle.index)
    planner = lab.planner()
    *_, (results, _) = lab.campaign(planner, PLATE, 3 * PLATE)
    early = needle in results.index
    for day in (3, 4):
        plate = planner.suggest(results, PLATE, pins=[rule] if arm == "with a pin" else [])
        results = pd.concat([results, lab.measure(plate, day)])
    return {"early": early, "found": needle in results.index}


class Finding(NamedTuple):
    text: str
    title: str
    label: str
    bars: dict[str, Estimate]


def share(values: Iterable[float]) -> Estimate:
    return interval(values, (0, 1))


def verdict(holds: bool) -> str:
    return "**Holds.**" if holds else "**Not shown.**"


def money_finding(arms: dict[str, pd.DataFrame]) -> Finding:
    rival = min((arm for arm in arms if "blind" in arm), key=lambda arm: arms[arm]["money"].mean())
    money = {arm: interval(runs["money"]) for arm, runs in arms.items()}
    saved = {arm: interval(arms[rival]["money"] - runs["money"]) for arm, runs in arms.items()}
    lines = [
        [
            arm,
            money[arm].text(",.0f"),
            saved[arm].text(",.0f") * (arm != rival),
            share(runs["right"]).text(".0%"),
        ]
        for arm, runs in arms.items()
    ]
    verdicts = []
    for arm in ("pursuit (default)", "information"):
        gap = interval(arms[arm]["right"] - arms[rival]["right"], (-1, 1))
        verdicts.append(
            f"- {arm}: {verdict(saved[arm].low > 0 and gap.high >= 0)} It spent "
            f"{money[arm].mean / money[rival].mean:.0%} as much, and its rate of right commits "
            f"{'is clearly lower' if gap.high < 0 else 'is not clearly lower'}: {gap.text('+.0%')}."
        )
    parts = [
        "## 1. Information per cost commits for less money",
        f"Types cost {', '.join(map(str, TYPE_PRICES.values()))}. A campaign still undecided at "
        f"{TYPED_LIMIT} runs counts with what it had spent. Against the cheapest cost-blind "
        f"policy ({rival}):",
        "\n".join(verdicts),
        figures.table(["policy", "money", "saved on the best blind", "right commit"], lines),
    ]
    text = "\n\n".join(parts)
    return Finding(text, "1. Money to a decision", "money", money)


def roaming_finding(arms: dict[str, pd.DataFrame]) -> Finding:
    gap = arms["information"] - arms["improvement"]
    further, longer = interval(gap["distance"]), interval(gap["experiments"])
    stops = {arm: interval(runs["experiments"]) for arm, runs in arms.items()}
    lines = [
        [
            arm,
            interval(runs["distance"]).text(".2f"),
            stops[arm].text(".1f"),
            share(runs["right"]).text(".0%"),
        ]
        for arm, runs in arms.items()
    ]
    text = (
        "## 2. Information goes further afield, and so stops sooner\n\n"
        f"Further: {verdict(further.low > 0)} From the same {PLATE} results, its next plate's "
        f"distance from the leader differs from expected improvement's by {further.text('+.2f')} "
        f"factor ranges. Sooner: {verdict(longer.high < 0)} The difference in experiments is "
        f"{longer.text('+.1f')}.\n\n"
        + figures.table(["policy", "distance", "experiments", "right commit"], lines)
    )
    return Finding(text, "2. Experiments to a decision", "experiments", stops)


def doubt_finding(arms: dict[str, pd.DataFrame]) -> Finding:
    wrong = {arm: share(runs["wrong"]) for arm, runs in arms.items()}
    ours, naive = wrong.values()
    text = (
        "## 3. Ignoring shared errors gives wrong commits\n\n"
        f"Independent noise errs more than its 5%: {verdict(naive.low > 0.05)} It committed "
        f"wrongly in {naive.text('.1%')} of campaigns. With batches and dates it was "
        f"{ours.text('.1%')}, which is {'within' if ours.mean <= 0.05 else 'above'} 5%"
        f"{', though the interval reaches both sides' * (ours.low <= 0.05 < ours.high)}. Right "
        "commits: "
        f"{' against '.join(f'{runs.right.sum():.0f} ({arm})' for arm, runs in arms.items())}, in "
        f"the {len(arms['shared errors']) // 2} labs where the target was reachable."
    )
    return Finding(text, "3. Wrong commits", "share of campaigns", wrong)


def pin_finding(arms: dict[str, pd.DataFrame]) -> Finding:
    early = arms["with a pin"]["early"] > 0
    found = {arm: share(runs["found"][~early | early.all()]) for arm, runs in arms.items()}
    pinned, alone = found.values()
    text = (
        "## 4. A pin finds what the search misses\n\n"
        f"{verdict(pinned.mean >= 0.8 and pinned.low > alone.high)} Three plates missed a sharp, "
        f"isolated optimum in {(~early).sum()} of {len(early)} labs. In those, two more plates "
        f"pinned to its region (27 candidates) ran it in {pinned.text('.0%')}, against "
        f"{alone.text('.0%')} without the pin. The aim is 80%."
    )
    return Finding(text, "4. Optimum found within two rounds", "share of labs", found)


# Each claim: its trial, its arms, its labs as a multiple of `seeds`, and its write-up.
CLAIMS: list[tuple[Callable[[int, str], Trial], list[str], int, Callable[..., Finding]]] = [
    (buy, list(BUYERS), 1, money_finding),
    (roam, ["information", "improvement", "pursuit"], 1, roaming_finding),
    (doubt, ["shared errors", "independent noise"], 2, doubt_finding),
    (pin, ["with a pin", "without"], 1, pin_finding),
]


def study(seeds: int, **running: Any) -> tuple[str, Figure]:
    findings: list[Finding] = []
    figure = Figure(figsize=(11, 6), dpi=120, layout="constrained")
    figure.suptitle("The planner in simulated labs: means with 95% intervals")
    for axis, (trial, arms, multiple, write_up) in zip(
        figure.subplots(2, 2).flat, CLAIMS, strict=True
    ):
        count = multiple * seeds
        plans = [(seed, arm) for arm in arms for seed in range(count)]
        runs = pd.DataFrame(
            run_jobs(trial, plans, label=f"Claim {len(findings) + 1} of 4", **running), dtype=float
        )
        by_arm = {
            arm: runs.iloc[i * count : (i + 1) * count].reset_index(drop=True)
            for i, arm in enumerate(arms)
        }
        findings.append(finding := write_up(by_arm))
        colours = [
            figures.POLICY_COLOURS.get(arm.split()[0].strip(","), figures.GREY) for arm in arms
        ]
        figures.bars(axis, finding.bars, colours, finding.label)
        axis.set(title=finding.title)
    setup = (
        f"Each claim uses {seeds} simulated labs ({2 * seeds} for the third) of 216 candidates, "
        f"the same for every arm. Responses come from the families {', '.join(FAMILIES)}; only "
        f"the first is like the planner's prior. Plates hold {PLATE} runs ({PLATE // 2} in the "
        "second claim). Brackets are 95% intervals."
    )
    return "\n\n".join(
        ["# Does the planner's policy earn its keep?", setup, *(f.text for f in findings)]
    ), figure
