"""findings.md: the page for the meeting at which the team decides whether to go on."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from discovery_lab import diagnostics, figures
from discovery_lab.assessment import Assessment
from discovery_lab.bench import plots, wording
from discovery_lab.bench.project import Project
from discovery_lab.bench.wording import escape
from discovery_lab.runs import Runs
from discovery_lab.terminal import number, percent

LEADERS = 8
REGIONS = 10  # listed as open, and as ruled out


class Report:
    def __init__(self, project: Project, results: pd.DataFrame, state: Assessment) -> None:
        self.project, self.results, self.state = project, results, state
        self.planner, self.settings = project.planner, project.settings
        self.status = self.planner.status(results)

    def figure(self, figure: Figure, name: str, caption: str) -> str:
        (self.project.folder / "figures").mkdir(exist_ok=True)
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # glyphs not in the font
            figure.savefig(self.project.folder / "figures" / f"{name}.png")
        return f"![{caption}](figures/{name}.png)"

    def paragraphs(self) -> Iterator[str]:
        status = self.status
        yield f"# Findings: {escape(self.settings.response)}"
        yield f"**{wording.HEADLINES[status.decision]}.** {escape(status.reason)}"
        yield _bullets([*wording.standing(self.planner, self.results, status), *self.project.notes])
        if self.state.starting:
            yield "More follows once there are three results that are not all equal."
        else:
            for section in (
                self.leaders,
                self.progress,
                self.accuracy,
                self.factors,
                self.offsets,
                self.regions,
            ):
                yield from section()
        yield "## Suspicious readings"
        if suspects := wording.suspects(self.planner, self.results, status):
            yield "These disagree with the rest, and no commit rests on them. Mend any typing slip."
        yield _bullets(suspects) or "None."
        yield "*`discovery-lab report` writes this page anew each time. Keep your notes elsewhere.*"

    def leaders(self) -> Iterator[str]:
        library, targeted = self.planner.library, self.settings.target is not None
        belief = self.planner.predict(self.results).iloc[library.source]
        merit = self.settings.sign * belief["mean"]
        keys = [merit, belief["probability"].round(2) * targeted, belief.index == self.status.best]
        rows = np.lexsort(keys)[::-1][:LEADERS]
        values = library.frame.iloc[library.source[rows]][library.names].map(wording.cell)
        seen = self.state.runs[self.state.runs.measured]
        table = belief.iloc[rows].reset_index(drop=True)
        table = table.assign(
            values=[", ".join(v) for v in values.to_numpy()], measured=np.isin(rows, seen.row)
        )
        lines = [
            [
                *map(escape, names),
                wording.prediction(line["mean"], line["sd"]),
                *[percent(line["probability"])] * targeted,
                _readings(seen[seen.row == row], self.settings.type_names),
            ]
            for names, (_, line), row in zip(values.to_numpy(), table.iterrows(), rows, strict=True)
        ]
        yield "## Leading candidates"
        header = [
            *map(escape, library.names),
            "predicted",
            *["meets target"] * targeted,
            "readings",
        ]
        yield figures.table(header, lines)
        yield self.figure(plots.leaders(table, self.settings), "leaders", "Leading candidates")

    def progress(self) -> Iterator[str]:
        yield "## Progress"
        yield self.figure(
            plots.progress(diagnostics.progress(self.state), self.settings), "progress", "Progress"
        )

    def accuracy(self) -> Iterator[str]:
        table = diagnostics.left_out(self.state)
        yield "## Can the predictions be trusted?"
        if len(table) < 3:
            yield "That takes three readings of the reference type to check."
            return
        error = table["mean"] - table["measured"]
        table["covered"] = error.abs() <= 2 * table["sd"]
        coverage = figures.interval(table["covered"], (0, 1))
        verdict = " The intervals are too narrow, so treat them with care." * (coverage.high < 0.95)
        miss = error.abs().median()
        guess = (table["measured"] - table["measured"].median()).abs().median()
        yield (
            f"With each reading left out in turn, the intervals covered {table['covered'].sum()} "
            f"of {len(table)}: a coverage of {coverage.text('.0%')}, where 95% is right.{verdict} "
            f"The typical miss was {number(miss)}; guessing the median would miss by "
            f"{number(guess)}. "
            + (
                "So the model has learned something."
                if miss < guess
                else "**So far the model is no better than that guess.**"
            )
        )
        yield self.figure(
            plots.left_out(table, self.settings), "left_out", "Predicted against measured"
        )

    def factors(self) -> Iterator[str]:
        effects = diagnostics.factor_effects(self.state)
        yield "## Which factors matter"
        yield (
            f"On the results so far, **{escape(effects.index[0])}** moves the prediction most. "
            "A factor that has hardly been varied can matter more than it seems to."
        )
        if untried := diagnostics.untried_levels(self.state):
            yield f"Never tried: {escape(', '.join(untried[:20]))}{', ...' * (len(untried) > 20)}."
        yield self.figure(plots.factors(effects, self.settings), "factors", "Factors")

    def offsets(self) -> Iterator[str]:
        tables: dict[str, pd.DataFrame] = {}
        lines = []
        for role, errors in diagnostics.shared_errors(self.state).items():
            key = (
                errors["day"]
                if role == "date"
                else self.results[self.project.role(role)].iloc[errors.index].fillna("").to_numpy()
            )
            table = tables[role] = errors.groupby(key, sort=False)[["mean", "sd"]].mean()
            worst = int(table["mean"].abs().argmax())
            mean, sd = table.iloc[worst]
            what = (
                f"drift is on day {table.index[worst]:.0f}"
                if role == "date"
                else f"{role} offset is on {table.index[worst]}"
            )
            clear = "clearly not zero" if abs(mean) > 2 * sd else "which could be zero"
            lines.append(f"The largest {what}: {wording.prediction(mean, sd)}, {clear}.")
        if "date" not in tables:
            lines.append("Drift is not estimated: that needs dates from two days or more.")
        lines += [
            f"The {name} type follows the true response with an estimated correlation of "
            f"{link:.2f}."
            for name, link in diagnostics.type_trust(self.state).items()
        ]
        yield "## Plate offsets and drift"
        yield _bullets(lines)
        if tables:
            yield "Predictions already allow for these."
            yield self.figure(plots.offsets(tables, self.settings), "offsets", "Offsets and drift")

    def regions(self) -> Iterator[str]:
        tree = self.planner.hypotheses(self.results)
        aim = "beats the best so far" if self.settings.target is None else "meets the target"
        regions = tree.iloc[:-1]
        ends = regions[regions["depth"] >= regions["depth"].shift(-1, fill_value=0)]
        yield "## Regions"
        yield (
            f"The chance that some candidate {aim} is {percent(tree['probability'].iloc[0])}. "
            f"A region is ruled out when its own chance is {1 - self.settings.confidence:.0%} or "
            "less."
        )
        for title, out, order in [
            ("Still open", False, "probability"),
            ("Ruled out", True, "candidates"),
        ]:
            part = ends[ends["ruled_out"] == out].sort_values(order, ascending=False, kind="stable")
            shown = f" The first {REGIONS} of {len(part)} regions:" * (len(part) > REGIONS)
            count, total = part["candidates"].sum(), len(self.planner.library)
            yield f"**{title}:** {count:,} of {total:,} candidates.{shown}"
            lines = [
                [escape(line["region"]), line["candidates"], percent(line["probability"])]
                for _, line in part.head(REGIONS).iterrows()
            ]
            if lines:
                yield figures.table(["region", "candidates", "chance"], lines)


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {escape(line)}" for line in lines)


def _readings(runs: Runs, types: list[str]) -> str:
    parts = []
    for kind in np.unique(runs.kind):
        values = runs.value[runs.kind == kind]
        listed = ", ".join(number(value, 4) for value in values)
        text = (
            listed if len(values) <= 5 else f"{len(values)}, averaging {number(values.mean(), 4)}"
        )
        parts.append(f"{escape(types[kind])}: {text}" if types else text)
    return "; ".join(parts) or "none"


def write_report(project: Project, results: pd.DataFrame) -> Path:
    with project.planner.assess(results) as state, figures.plain_text():
        text = "\n\n".join(Report(project, results, state).paragraphs())
    path = project.folder / "findings.md"
    path.write_text(text + "\n", encoding="utf-8", newline="\n")
    return path
