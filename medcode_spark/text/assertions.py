"""What a note can say of a finding that it mentions."""

from enum import Flag, auto


class Assertion(Flag):
    """What a note says of a mention. `Assertion(0)` is affirmed: present, certain and the patient's own."""

    NEGATED = auto()
    UNCERTAIN = auto()  # Possible, likely, suspected or still to be ruled out.
    HYPOTHETICAL = auto()  # A risk, a condition, something to prevent or something planned.
    HISTORICAL = auto()
    FAMILY = auto()  # A blood relative's.
    OTHER_PERSON = auto()
    RESOLVED = auto()  # Over now, but perhaps only since this stay, which is then coded for it.
