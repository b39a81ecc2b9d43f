"""Heartbeats between the driver and the ranks, through the storage that they already share.

A collective operation waits for a lost host for a long time, or for ever. Files that stop changing
show the loss within a minute, on any engine.
"""

import time
from contextlib import suppress
from typing import Any

from medcode_spark.storage import Location

BEAT_SECONDS = 1.0
SILENCE_SECONDS = 60.0


class Heartbeat:
    """One process writes it and others watch it. Counting beats needs no agreement between clocks."""

    def __init__(self, file: Location) -> None:
        self._file = file
        self._changed = time.monotonic()
        self.state: dict[str, Any] = {}

    def beat(self, **state: Any) -> None:
        self.state = {**self.state, **state, "beats": self.state.get("beats", 0) + 1}
        self._file.write_json(self.state)

    def listen(self) -> float:
        """Refreshes `state`, and returns the seconds since it last changed."""
        with suppress(OSError, ValueError):  # storage that stays unreadable shows as silence
            state = self._file.read_json()
            if state != self.state:
                self.state, self._changed = state, time.monotonic()
        return time.monotonic() - self._changed
