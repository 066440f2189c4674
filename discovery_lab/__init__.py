"""Plan the next experiments within a budget, and know when to stop. See docs/api.md."""

from typing import TYPE_CHECKING, Any

from discovery_lab.errors import InputError

if TYPE_CHECKING:
    from discovery_lab.planner import Planner

__all__ = ["InputError", "Planner"]


def __getattr__(name: str) -> Any:
    """Import torch only once the planner is wanted, so that `--help` and `init` stay quick."""
    if name == "Planner":
        from discovery_lab.planner import Planner

        return Planner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
