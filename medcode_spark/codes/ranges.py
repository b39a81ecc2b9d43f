"""Ranges of codes, in the order of the code book."""

from typing import NamedTuple

# ICD-10-CM files these categories after the one given, and not where their spelling would put them.
_FILED_AFTER = {"C4A": "C43", "C7A": "C75", "C7B": "C75", "D3A": "D36", "I1A": "I16", "I5A": "I52", "J4A": "J44"}
_FILED_AFTER |= {"M1A": "M08", "Z3A": "Z36"}


def place_of(system: str, code: str) -> str:
    """A text that sorts as the book does, and that starts with the text of each of the code's parents."""
    plain = code.replace(".", "")
    if system != "ICD10CM" or len(plain) < 3:
        return plain
    return (f"{_FILED_AFTER[plain[:3]]}{plain[2]}" if plain[:3] in _FILED_AFTER else f"{plain[:3]}.") + plain[3:]


class Range(NamedTuple):
    """From one code to another and all below it. Both ends are as `place_of` gives them."""

    first: str
    last: str

    @classmethod
    def of(cls, system: str, first: str, last: str | None = None) -> "Range":
        return cls(place_of(system, first), place_of(system, last or first))

    def holds(self, place: str) -> bool:
        return self.first <= place and place[: len(self.last)] <= self.last
