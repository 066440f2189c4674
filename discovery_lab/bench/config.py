"""project.toml: writing it with its comments, and reading it back."""

import tomllib
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import Field

from discovery_lab.bench.sheets import read_text
from discovery_lab.errors import InputError
from discovery_lab.settings import MAX_PLATE, Settings

FORMAT_VERSION = 1

# Each setting's comment, and the example shown while it is unset. Keys are dotted, with no
# [tables], so that a line means the same wherever in the file it is added.
GUIDE: dict[str, tuple[str, Any]] = {
    "response": ("The column that you fill in.", None),
    "goal": ('"max" or "min".', None),
    "target": ("Stop once a candidate is this good. Without it, the best is sought.", 90),
    "confidence": ("How sure a commit, or giving up, must be.", 0.95),
    "cost": ("The price column of candidates.csv. With no prices, each run costs 1.", "price"),
    "budget": ("The most to spend in all. Pending and failed runs count.", 5000),
    "plate_size": ("Experiments in a plate, unless --count says otherwise.", 4),
    "sheet_format": ('"csv" or "xlsx". Choose "xlsx" if your Excel uses decimal commas.', "csv"),
    "repeats": ("Whether a measured candidate may be run again to confirm it.", True),
    "plausible_range": ("Readings outside this are named and left out.", [0, 100]),
    "date_order": ('For dates such as 01/02/2027: "day-first" or "month-first".', "day-first"),
    "types": (
        "Experiment types and their prices, added to the candidate's.",
        {"screen": 40, "synthesis": 1200},
    ),
    "reference": ("The type that the target is stated in; by default, the dearest.", "synthesis"),
    "columns": (
        "Your own names for the sheets' batch, instrument, date and type columns.",
        {"batch": "plate"},
    ),
    "seed": ("Another seed breaks near-ties differently.", 0),
    "factors": ('Each factor is a "number" or a "category". Other columns are only copied.', None),
}


class ProjectSettings(Settings):
    format_version: int
    plate_size: int = Field(4, ge=1, le=MAX_PLATE)
    sheet_format: Literal["csv", "xlsx"] = "csv"

    @property
    def for_planner(self) -> dict[str, Any]:
        return self.model_dump(include=set(Settings.model_fields))


def config_text(settings: ProjectSettings) -> str:
    chosen = settings.model_dump(exclude_unset=True)
    lines = [
        "# This project's settings. To use a commented line, remove its #.",
        f"format_version = {FORMAT_VERSION}",
    ]
    for key, (comment, example) in GUIDE.items():
        unset = chosen.get(key) in (None, {})
        value = example if unset else chosen[key]
        pairs = value.items() if isinstance(value, dict) else [(key, value)]
        prefix = "# " * unset + f"{key}." * isinstance(value, dict)
        lines += ["", f"# {comment}"]
        lines += [
            prefix + (f"{k} = {v}" if isinstance(v, list) else tomli_w.dumps({k: v}).strip())
            for k, v in pairs
        ]
    return "\n".join(lines) + "\n"


def read_config(path: Path) -> ProjectSettings:
    try:
        options = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        hint = 'Text needs "straight quotes", decimals need a point, and a key may stand only once.'
        raise InputError(f"{path.name}: {error}. {hint}") from None
    if str(version := options.get("format_version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise InputError(
            f"{path.name}: format_version is {version!r}, but this program reads "
            f"{FORMAT_VERSION}. Upgrade discovery-lab."
        )
    return ProjectSettings.checked(options, f"{path.name}: ")
