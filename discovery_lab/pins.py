"""Pins: rules such as `ligand=XPhos, temperature>100`. They are parsed, never evaluated."""

import operator
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from discovery_lab import cells
from discovery_lab.errors import InputError, find_name, require_name
from discovery_lab.library import Library
from discovery_lab.runs import role_name
from discovery_lab.settings import Settings

COMPARE = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq}
COMPARE |= {"=": operator.eq, ">": operator.gt, "<": operator.lt}
SIGN = "|".join(COMPARE)


def read_pins(rules: Sequence[str], library: Library, settings: Settings) -> list[np.ndarray]:
    """Masks [T, rows] that take turns: one if some experiment meets all rules, else one each."""
    masks = [_read_pin(str(rule), library, settings) for rule in rules]
    common = np.logical_and.reduce(masks) if masks else None
    return [common] if common is not None and common.any() else masks


def _read_pin(rule: str, library: Library, settings: Settings) -> np.ndarray:
    type_column = role_name("type", library, settings)
    names = [*library.names, *([type_column] if settings.types else [])]
    known = "|".join(re.escape(str(name)) for name in sorted(names, key=lambda n: -len(str(n))))
    mask = np.ones((len(settings.type_prices), len(library)), dtype=bool)
    # Levels such as 1,4-dioxane hold commas, so split only where another condition follows.
    joint = rf"(?:[,;&]|\band\b)\s*(?=(?:{known}|[a-z_][\w ]*)\s*(?:{SIGN}))"
    for part in re.split(joint, rule, flags=re.IGNORECASE):
        if not (match := re.fullmatch(rf"\s*({known}|.+?)\s*({SIGN})\s*(.+?)\s*", part, re.I)):
            raise InputError(
                f'Cannot read the pin "{rule}". Write it in quotes, as '
                '"ligand=XPhos" or "temperature>100".'
            )
        name = require_name(match[1], names, f'Pin "{rule}": there is no factor')
        try:
            mask &= _holds(name, match[2], match[3].strip("'\""), library, settings)
        except InputError as error:
            raise InputError(f'Pin "{rule}": {str(error).split(": ", 1)[-1]}') from None
    if not mask.any():
        raise InputError(f'Pin "{rule}": no candidate matches it.')
    return mask


def _holds(name: object, sign: str, text: str, library: Library, settings: Settings) -> np.ndarray:
    cell, compare = pd.Series([text]), COMPARE[sign]
    if find_name(name, library.names) is None:
        kind = cells.level_codes(cell, settings.type_names, "pin")[0]
        return compare(np.arange(len(settings.types)), kind)[:, None]
    index = [factor.name for factor in library.factors].index(name)
    factor, codes = library.factors[index], library.codes[index]
    if factor.is_category and "=" not in sign.replace(">=", "").replace("<=", ""):
        raise InputError(f"'{name}' is a category, so use = or != with it.")
    if not factor.is_category and re.fullmatch(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))", text):
        cell = cell.str.replace(",", ".")
    level = factor.locate(cell, "pin")[0][0]
    if level >= 0:
        return compare(codes, level)
    return compare(factor.levels[codes], cells.numbers(cell, "pin")[0])
