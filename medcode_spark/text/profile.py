"""What a model remembers of its training notes, so that it can tell when new notes are unlike them."""

from medcode_spark.settings import Settings


class Profile(Settings):
    words: tuple[str, ...]
    unknown_share: float | None = None
    """The share of unknown words to expect in a new patient's notes of the same kind."""
    codes_an_encounter: float | None = None
