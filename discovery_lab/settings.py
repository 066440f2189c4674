"""What a campaign is after and what it may spend: `Planner`'s options and project.toml's keys."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from discovery_lab.errors import InputError, did_you_mean, fold

MAX_CANDIDATES = 1_000_000
MAX_RESULTS = 5_000
MAX_FACTORS = 100
MAX_TYPES = 8
MAX_PLATE = 1_536

Folded = BeforeValidator(fold)
Money = Annotated[float, Field(ge=0)]
PolicyName = Literal[
    "pursuit", "information", "chance", "improvement", "ucb", "thompson", "greedy", "random"
]
Role = Literal["batch", "instrument", "date", "type"]


class Settings(BaseModel):
    """docs/reference.md describes each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    response: str = Field(min_length=1)
    goal: Annotated[Literal["max", "min"], Folded] = "max"
    target: float | None = None
    cost: str | None = None
    budget: Money | None = None
    confidence: float = Field(0.95, gt=0.5, lt=1)
    repeats: bool = True
    seed: int = Field(0, ge=0)
    policy: Annotated[PolicyName, Folded] = "pursuit"
    use_prices: bool = True
    plausible_range: tuple[float, float] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    types: dict[str, Money] = Field({}, max_length=MAX_TYPES)
    reference: str | None = None
    factors: dict[str, Literal["number", "category"]] | None = None
    columns: dict[Role, str] = {}

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.reference is not None and self.reference not in self.types:
            raise ValueError(f"the reference '{self.reference}' is not among the types")
        if self.plausible_range:
            low, high = self.plausible_range
            if low >= high or not (self.target is None or low <= self.target <= high):
                raise ValueError("plausible_range must run from low to high and hold the target")
        if fold(self.response) in map(fold, [self.cost or "", *(self.factors or ())]):
            raise ValueError(f"'{self.response}' cannot be the response and a cost or factor too")
        return self

    @classmethod
    def checked(cls, options: dict[str, Any], source: str = "") -> Self:
        try:
            return cls(**options)
        except ValidationError as error:
            first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            key = ".".join(str(part) for part in first["loc"] if part != "[key]")
            if first["type"] == "extra_forbidden":
                cause = f"there is no setting '{key}'. {did_you_mean(key, cls.model_fields)}"
            elif first["type"] == "missing":
                cause = f"the setting '{key}' is missing."
            elif key:
                cause = f"{key} = {first['input']!r}: {first['msg']}."
            else:
                cause = first["msg"].removeprefix("Value error, ") + "."
            raise InputError(source + cause) from None

    @property
    def sign(self) -> int:
        """Multiplying by this turns every goal into a maximum."""
        return 1 if self.goal == "max" else -1

    @property
    def type_names(self) -> list[str]:
        """The reference first: by default, the dearest type."""
        return sorted(
            self.types, key=lambda name: (name != self.reference, -self.types[name], name)
        )

    @property
    def type_prices(self) -> list[float]:
        return [self.types[name] for name in self.type_names] or [0.0]
