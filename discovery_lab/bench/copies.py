"""Finding a sheet that has been saved twice, so that it never counts twice."""

import re
from collections import Counter
from itertools import combinations
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from discovery_lab.errors import InputError
from discovery_lab.runs import Runs


class Content(NamedTuple):
    name: str
    planned: Counter[tuple]  # conditions
    filled: Counter[tuple]  # conditions with their outcomes
    batches: set[int]  # as its own batch column gives them


def find_copies(runs: Runs, files: np.ndarray, labelled: np.ndarray) -> dict[str, str]:
    """Each sheet that says nothing beyond another, and that other. Disagreeing copies raise.

    `files` and `labelled` (has a batch of its own) are given for each line of the results.
    """
    sheets: dict[str, Content] = {}
    for i, line in enumerate(runs.line):
        sheet = sheets.setdefault(files[line], Content(files[line], Counter(), Counter(), set()))
        conditions = (*runs.x[i].round(6).tolist(), int(runs.kind[i]))
        sheet.planned[conditions] += 1
        if runs.failed[i] or not np.isnan(runs.value[i]):
            sheet.filled[conditions, f"{runs.value[i]:.9g}"] += 1
        if labelled[line]:
            sheet.batches.add(int(runs.batch[i]))

    copies: dict[str, str] = {}
    fullest_first = sorted(
        sheets.values(), key=lambda s: (-s.filled.total(), -s.planned.total(), len(s.name), s.name)
    )
    for full, other in combinations(fullest_first, 2):
        if {full.name, other.name} & copies.keys() or not _same_plate(full, other):
            continue
        if not (other.planned <= full.planned and other.filled <= full.filled):
            raise InputError(
                f"{full.name} and {other.name} look like one plate saved twice, but they differ. "
                "Move the outdated one out of the folder. If they are separate runs, give them "
                "different names and different entries in a batch column."
            )
        copies[other.name] = full.name
    return copies


def _same_plate(a: Content, b: Content) -> bool:
    if a.planned.keys().isdisjoint(b.planned):
        return False
    if a.batches and b.batches and a.batches.isdisjoint(b.batches):
        return False
    half = min(a.planned.total(), b.planned.total()) / 2
    short, long = sorted((PurePosixPath(sheet.name).stem.casefold() for sheet in (a, b)), key=len)
    named_alike = re.search(rf"(?<![^\W_]){re.escape(short)}(?![^\W_])", long)
    if named_alike or a.batches & b.batches:
        return (a.planned & b.planned).total() >= half
    # A lone repeat on a later plate may well read exactly the same.
    numbered = all(re.fullmatch(r"round-\d+", stem) for stem in (short, long))
    agreeing = (a.filled & b.filled).total()
    return agreeing > half and (agreeing > 1 or not numbered)
