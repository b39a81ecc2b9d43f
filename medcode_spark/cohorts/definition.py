"""What a cohort's file may say."""

import re
from datetime import date
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from medcode_spark.codes.charlson import CHARLSON
from medcode_spark.settings import Settings, one_or_many
from medcode_spark.sources.mapping_keys import System

NAME = r"\w[\w-]{0,99}"
Source = Literal["billed", "suggested", "either", "reviewed", "suggested-not-billed"]
_Many = BeforeValidator(one_or_many)
_Texts = Annotated[tuple[str, ...], _Many]
_Score = Annotated[float, Field(ge=0, le=1)]
_Days = Annotated[int, Field(ge=-100_000, le=100_000)]
# pydantic would take the year 2020 for a count of seconds.
_Day = Annotated[date, BeforeValidator(lambda day: day if isinstance(day, date) else date.fromisoformat(str(day)))]
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}
_Flag = Literal["negated", "family_history", "not_billable", "excludes1"]


def _plain_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError("use up to 100 letters, digits, `_` and `-`, with no spaces")
    return name


class Window(Settings):
    """Days around the index date, with both ends."""

    before: _Days = 0
    after: _Days = 0

    @model_validator(mode="after")
    def _holds_a_day(self) -> Self:
        if self.before + self.after < 0:
            raise ValueError("it ends before it starts")
        return self


class Period(Settings):
    start: _Day = Field(date.min, alias="from")
    end: _Day = Field(date.max, alias="to")

    @model_validator(mode="after")
    def _holds_a_day(self) -> Self:
        if self.start > self.end:
            raise ValueError("`from` comes after `to`")
        return self


class Age(Settings):
    min: int = Field(0, ge=0)
    max: int | None = None

    @model_validator(mode="after")
    def _holds_an_age(self) -> Self:
        if self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        return self

    def __str__(self) -> str:
        return f"{self.min} or more" if self.max is None else f"{self.min} to {self.max}"


class Entry(Settings):
    codes: dict[System, _Texts] = Field(default_factory=dict)
    file: str | None = None
    system: System | None = None
    """Of `file`, if that has no such column."""
    charlson: _Texts = ()
    phecodes: _Texts = ()
    source: Source | None = None
    min_score: _Score | None = None
    min_dates: int = Field(1, ge=1)
    window: Window | None = None

    @model_validator(mode="after")
    def _names_codes(self) -> Self:
        if not (any(self.codes.values()) or self.file or self.charlson or self.phecodes):
            raise ValueError("give `codes`, `file`, `charlson` or `phecodes`")
        if self.system and not self.file:
            raise ValueError("`system` goes with `file`")
        if unknown := [name for name in self.charlson if name not in CHARLSON]:
            raise ValueError(f"{unknown[0]} is none of Charlson's conditions, which are {', '.join(CHARLSON)}")
        return self


class Rule(NamedTuple):
    """An entry, with the cohort's defaults filled in."""

    name: str
    includes: bool
    source: Source
    min_score: float | None
    entry: Entry

    @property
    def uses_model(self) -> bool:
        return self.source not in ("billed", "reviewed")


class Definition(Settings):
    name: Annotated[str, AfterValidator(_plain_name)]
    source: Source = "billed"
    level: Literal["patient", "encounter"] = "patient"
    model: str | None = None
    min_score: _Score | None = None
    without_flags: Annotated[tuple[_Flag, ...], _Many] = ()
    index: Literal["first", "last"] = "first"
    period: Period | None = None
    age: Age | None = None
    sex: Annotated[Literal["F", "M"], BeforeValidator(lambda sex: _SEXES.get(str(sex).lower(), sex))] | None = None
    phecode_map: _Texts = ()
    include: Annotated[tuple[Entry, ...], _Many] = Field(min_length=1, max_length=100)
    exclude: Annotated[tuple[Entry, ...], _Many] = Field((), max_length=100)

    @model_validator(mode="after")
    def _has_what_its_entries_need(self) -> Self:
        rules = self.rules
        if not self.phecode_map and any(rule.entry.phecodes for rule in rules):
            raise ValueError("`phecodes` needs a `phecode_map` file")
        for_model = self.model or self.without_flags or self.min_score is not None
        if (for_model and not any(rule.uses_model for rule in rules)) or any(
            rule.entry.min_score is not None and not rule.uses_model for rule in rules
        ):
            raise ValueError("`model`, `min_score` and `without_flags` need a `source` of suggested codes")
        return self

    @property
    def rules(self) -> list[Rule]:
        # A billed code rules a patient out, even in a search for what billing missed.
        against: Source = "either" if self.source == "suggested-not-billed" else self.source
        return [
            Rule(
                f"{kind} {number}",
                kind == "include",
                entry.source or usual,
                self.min_score if entry.min_score is None else entry.min_score,
                entry,
            )
            for kind, entries, usual in (("include", self.include, self.source), ("exclude", self.exclude, against))
            for number, entry in enumerate(entries, 1)
        ]

    @property
    def needs_dates(self) -> bool:
        return bool(self.period or self.age or any(one.entry.window or one.entry.min_dates > 1 for one in self.rules))
