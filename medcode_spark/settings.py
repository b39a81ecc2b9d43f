"""The base of every component's settings."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict

Part = TypeVar("Part", bound="Settings")


class Settings(BaseModel):
    """Immutable, and strict about keys so that a typo is an error instead of a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def part(self, component: type[Part]) -> Part:
        """One component's settings, out of a recipe that has those of several."""
        return component(**{name: getattr(self, name) for name in component.model_fields})
