"""BayBE 0.15 with its default recommender, behind the same calls as the planner."""

import warnings

import pandas as pd


class Baybe:
    def __init__(self, candidates: pd.DataFrame, response: str, goal: str, seed: int) -> None:
        from baybe import Campaign, active_settings
        from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
        from baybe.searchspace import SearchSpace
        from baybe.targets import NumericalTarget

        warnings.simplefilter("ignore")
        active_settings.random_seed = seed
        parameters = [
            NumericalDiscreteParameter(name, sorted(column.unique()))
            if pd.api.types.is_numeric_dtype(column)
            else CategoricalParameter(name, sorted(column.unique()))
            for name, column in candidates.items()
        ]
        self.columns, self.told = [*candidates, response], 0
        self.campaign = Campaign(
            SearchSpace.from_dataframe(candidates, parameters),
            NumericalTarget(response, minimize=goal == "min").to_objective(),
            allow_recommending_already_measured=False,
        )

    def propose(self, results: pd.DataFrame, count: int) -> pd.Index:
        self.campaign.add_measurements(results.iloc[self.told :][self.columns])
        self.told = len(results)
        return self.campaign.recommend(count).index
