"""A project folder. Its sheets are the whole state, and files are only ever added to it."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from filelock import FileLock

from discovery_lab import cells
from discovery_lab.bench.columns import Layout
from discovery_lab.bench.config import FORMAT_VERSION, ProjectSettings, config_text, read_config
from discovery_lab.bench.copies import find_copies
from discovery_lab.bench.numerals import with_numbers
from discovery_lab.bench.sheets import SUFFIXES, read_sheet, sheet_bytes
from discovery_lab.errors import InputError, find_name, require_column
from discovery_lab.library import Library
from discovery_lab.runs import Runs, read_runs, role_name
from discovery_lab.settings import MAX_CANDIDATES, MAX_RESULTS, Role

if TYPE_CHECKING:
    from discovery_lab.planner import Planner

ROLES: tuple[Role, ...] = ("type", "batch", "instrument", "date")
UNREADABLE = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")


def create(folder: Path, layout: Layout, **options: Any) -> tuple[Library, Runs]:
    """Check everything, then write a new project. Gives its library and first results."""
    require_unused(folder)
    options |= layout.settings | {"format_version": FORMAT_VERSION}
    settings, table = ProjectSettings.checked(options), layout.table
    library = Library(table, settings)
    done = table[~cells.is_blank(table[layout.response])] if layout.response in table else None
    runs = read_runs(done, library, settings)
    candidates = table.iloc[np.sort(library.source)]
    candidates = candidates.drop(columns=[layout.response, *layout.roles.values()], errors="ignore")
    (folder / "results").mkdir(parents=True)
    _write_new(folder / "candidates.csv", sheet_bytes(candidates, ".csv"))
    if done is not None and len(done):
        _write_new(folder / "results" / "initial.csv", sheet_bytes(done, ".csv"))
    _write_new(folder / "project.toml", config_text(settings).encode("utf-8"))
    return library, runs


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Choose a new or empty folder.")


def _write_new(path: Path, content: bytes) -> None:
    """The file appears whole or not at all. Callers have made sure that the name is free."""
    draft = path.with_name(f".{os.getpid()}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)


class Project:
    def __init__(self, folder: Path) -> None:
        if not (folder / "project.toml").is_file():
            raise InputError(f"{folder} has no project.toml. Start one with: discovery-lab init")
        self.folder, self.notes = folder, list[str]()
        self.settings = read_config(folder / "project.toml")
        if self.settings.factors is None:
            raise InputError('project.toml: list the factors, as factors.ligand = "category".')
        self.factors = self.settings.factors
        self.has_readings = False  # as of the last `read_results`
        self.lock = FileLock(folder / ".lock")  # hold it from reading results to adding a sheet

    @cached_property
    def planner(self) -> "Planner":
        needed = [*self.factors, *filter(None, [self.settings.cost])]
        candidates = self._read(self.folder / "candidates.csv", "candidates.csv", needed, [])
        from discovery_lab.planner import Planner  # torch is slow to load, so check the file first

        planner = Planner(candidates, **self.settings.for_planner)
        if repeated := len(candidates) - len(planner.library):
            self.notes.append(
                f"candidates.csv: {repeated} rows repeat another's factors; each counts once."
            )
        return planner

    def role(self, role: Role) -> str:
        return role_name(role, self.planner.library, self.settings)

    def read_results(self) -> pd.DataFrame:
        """Every sheet's rows, labelled (file, row)."""
        response, batch = self.settings.response, self.role("batch")
        needed = [*map(str, self.planner.library.names), response]
        optional = [*filter(None, [self.settings.cost]), *map(self.role, ROLES)]
        sheets = {}
        for path in sorted((self.folder / "results").glob("*")):
            name = f"results/{path.name}"
            if path.name.startswith(("~$", ".")) or not path.is_file():
                continue
            if path.suffix.lower() in SUFFIXES + UNREADABLE:
                sheet = self._read(path, name, needed, optional, 2 * MAX_RESULTS)
                if len(sheet):
                    sheet.attrs = {}
                    sheets[name] = sheet.reindex(columns=needed + optional).astype(object)
                else:
                    self.notes.append(f"{name} holds no runs.")
            elif path.name.lower() not in ("thumbs.db", "desktop.ini"):
                self.notes.append(f"{name} is not CSV, TSV or XLSX, so it is not read.")
        for path in self.folder.glob("round-*"):
            self.notes.append(f"{path.name} is not read until you move it into results.")
        if not sheets:
            return pd.DataFrame(columns=needed + optional)
        results = pd.concat(sheets)
        files = results.index.get_level_values(0).to_numpy()
        labelled = ~cells.is_blank(results[batch])
        own = results[batch].where(labelled).groupby(files).ffill()  # often typed once, at the top
        results[batch] = own.fillna(pd.Series(files, index=results.index))
        runs = read_runs(results, self.planner.library, self.settings)
        copies, self.has_readings = find_copies(runs, files, labelled), bool(runs.measured.any())
        self.notes += [
            f"{copy} is a copy of {kept}, so only {kept} counts." for copy, kept in copies.items()
        ]
        results = results[~np.isin(files, list(copies))]
        if self.settings.types and (untyped := cells.is_blank(results[self.role("type")]).sum()):
            self.notes.append(
                f"{untyped} runs have no type, so they count and are charged as "
                f"{self.settings.type_names[0]}. If they were not, add a type column to their "
                "sheets."
            )
        return results

    def read_order(self, path: Path) -> pd.DataFrame:
        if not path.exists() and (self.folder / path).exists():
            path = self.folder / path
        optional = [self.role("type"), self.planner.column_for("repeat")]
        order = self._read(path, path.name, list(map(str, self.planner.library.names)), optional)
        if order.empty:
            raise InputError(f"{path.name}: there are no rows under a header.")
        return order

    def _read(
        self,
        path: Path,
        name: str,
        needed: list[str],
        optional: list[str],
        limit: int = MAX_CANDIDATES,
    ) -> pd.DataFrame:
        """A sheet with the project's spelling of its column names, and its numbers read."""
        sheet = read_sheet(path, name, needed + optional, limit)
        if sheet.empty:
            return sheet
        spelled = {require_column(title, sheet, name): title for title in needed}
        spelled |= {found: title for title in optional if (found := find_name(title, sheet))}
        sheet = sheet.rename(columns=spelled)
        sheet = sheet[(sheet[needed] != "").any(axis=1)]  # a row with only a note is no run
        numeric = [title for title, kind in self.factors.items() if kind == "number"]
        numeric += [self.settings.response, self.settings.cost or ""]
        return with_numbers(sheet, [title for title in numeric if title in spelled.values()])

    def plate_sheet(self, plate: pd.DataFrame) -> pd.DataFrame:
        """What to run comes first, then what to fill in, then why."""
        name = self.planner.column_for
        sheet = plate.drop(columns=[name("sd"), *[name("total_price")] * (not self.settings.types)])
        digits = np.clip(2 - np.floor(np.log10(plate[name("sd")].min() + 1e-300)), 0, 300)
        sheet = sheet.round(
            {name(c): int(digits) for c in ("mean", "low", "high")}
            | {name(c): 3 for c in ("probability", "bits")}
        )
        if not self.has_readings:  # the planner's placeholders would pass for predictions
            sheet[[name(c) for c in ("mean", "low", "high", "probability", "bits")]] = None
        sheet[name("repeat")] = np.where(plate[name("repeat")], "yes", "no")
        first = [*self.factors, *[self.role("type")] * bool(self.settings.types)]
        return sheet[[*first, *(title for title in sheet if title not in first)]]

    def add_plate(self, plate: pd.DataFrame, filled: pd.DataFrame | None = None) -> Path:
        """Write the next results sheet: empty, or with the response and date of `filled`."""
        path = self._next_path(self.folder / "results", "round")
        sheet = self.plate_sheet(plate)
        position = len(self.factors) + bool(self.settings.types)
        blanks = {
            self.settings.response: None,
            self.role("date"): None,
            self.role("batch"): path.stem,
        }
        for title, value in reversed(blanks.items()):
            sheet = sheet.drop(columns=[find_name(title, sheet)], errors="ignore")
            sheet.insert(
                position, title, filled[title] if filled is not None and value is None else value
            )
        _write_new(path, sheet_bytes(sheet, path.suffix))
        return path

    def add_ranking(self, ranked: pd.DataFrame) -> Path:
        path = self._next_path(self.folder, "ranked")
        _write_new(path, sheet_bytes(self.plate_sheet(ranked), path.suffix))
        return path

    def _next_path(self, folder: Path, stem: str) -> Path:
        assert self.lock.is_locked
        folder.mkdir(exist_ok=True)
        found = (re.match(rf"{stem}-(\d+)", path.name, re.IGNORECASE) for path in folder.iterdir())
        number = 1 + max((int(match[1]) for match in found if match), default=0)
        return folder / f"{stem}-{number:03}.{self.settings.sheet_format}"
