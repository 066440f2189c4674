"""The hypothesis tree as a table: which regions may still hold a candidate that will do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discovery_lab.assessment import Assessment

WIDEST_SPLIT = 12  # a category with more levels keeps its likeliest apart and pools the rest


def hypothesis_tree(state: Assessment, depth: int | None) -> pd.DataFrame:
    """One line per region, parents before children, and last the branch that nothing will do."""
    lines = list(_descend(state, np.arange(len(state.library)), (), 1.0, depth))
    lines.append(("no candidate", 0, 0, 1 - lines[0][3]))
    tree = pd.DataFrame(lines, columns=["region", "depth", "candidates", "probability"])
    return tree.assign(ruled_out=tree["probability"] <= 1 - state.settings.confidence)


def _descend(
    state: Assessment, rows: np.ndarray, path: tuple[str, ...], parent: float, depth: int | None
) -> Iterator[tuple[str, int, int, float]]:
    chance = min(parent, state.chance_of_any(rows))
    yield ", ".join(path) or "whole library", len(path), len(rows), chance
    if len(rows) > 1 and len(path) != depth and chance > 1 - state.settings.confidence:
        hits = state.chance[rows]
        splits = [_split(state, index, rows) for index in range(len(state.library.factors))]

        def explained(split: dict[str, np.ndarray]) -> float:
            """How unevenly the split shares out the likely hits, for each branch that it adds."""
            between = sum(p.sum() * (hits[p].mean() - hits.mean()) ** 2 for p in split.values())
            return float(between / len(split) ** 0.5)

        split = max((split for split in splits if len(split) > 1), key=explained)
        for rule, part in sorted(split.items(), key=lambda branch: -hits[branch[1]].sum()):
            yield from _descend(state, rows[part], (*path, rule), chance, depth)


def _split(state: Assessment, index: int, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Rules, written as pins, and the mask of each."""
    factor, codes = state.library.factors[index], state.library.codes[index][rows]
    present = np.unique(codes)
    if len(present) == 1:
        return {}
    if not factor.is_category:
        cut = present[(len(present) - 1) // 2]
        level = f"{factor.levels[cut]:.7g}"
        return {f"{factor.name}<={level}": codes <= cut, f"{factor.name}>{level}": codes > cut}
    likeliest = present[np.argsort(-np.bincount(codes, state.chance[rows])[present], kind="stable")]
    split = {f"{factor.name}={factor.levels[c]}": codes == c for c in likeliest[:WIDEST_SPLIT]}
    if len(present) > WIDEST_SPLIT:
        split[f"any other {factor.name}"] = np.isin(codes, likeliest[WIDEST_SPLIT:])
    return split
