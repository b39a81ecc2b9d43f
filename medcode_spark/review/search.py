"""Finds a code by its start or by words of its title."""

import heapq
from collections.abc import Collection, Mapping

from medcode_spark.codes.catalogue import catalogue
from medcode_spark.records import Code

_MOST_FOUND = 12


class Titles:
    def __init__(self, own: Mapping[Code, str | None]) -> None:
        """`own` has the lakehouse's and the models' codes."""
        self._own = own

    def __contains__(self, code: Code) -> bool:
        return code in self._own or code in catalogue(code.system)

    def __getitem__(self, code: Code) -> str | None:
        return self._own.get(code) or ((entry := catalogue(code.system).get(code)) and entry.title) or None

    def search(self, text: str, systems: Collection[str]) -> list[Code]:
        """By code first; then those that can be billed, with the shortest titles first."""
        words, start = text.lower().split(), text.strip().upper().replace(".", "")
        listed = {code: entry for system in systems for code, entry in catalogue(system).items()}
        found = []
        for code in {*listed, *(code for code in self._own if code.system in systems)} if words else ():
            entry = listed.get(code)
            title = (self._own.get(code) or (entry and entry.title) or "").lower()
            if code.code.replace(".", "").startswith(start):
                found.append(((0, False, len(code.code)), code))
            elif words[0] in title and all(word in title for word in words):
                found.append(((1, bool(entry and not entry.billable), len(title)), code))
        return [code for _, code in heapq.nsmallest(_MOST_FOUND, found)]
