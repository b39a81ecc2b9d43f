"""The text that can complete a code: the words around a procedure's name, and the rest of the note."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from medcode_spark.coders.builtin.procedures.patterns import words
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document
from medcode_spark.text.sections import Section
from medcode_spark.text.sentences import Sentence

NOT_DONE = Assertion.NEGATED | Assertion.HYPOTHETICAL | Assertion.FAMILY | Assertion.OTHER_PERSON
_DIAGNOSES = {Section.FINAL_DIAGNOSIS, Section.PRINCIPAL_DIAGNOSIS, Section.ADMISSION_DIAGNOSIS}
_OF_THIS_ENCOUNTER = {
    *_DIAGNOSES,
    Section.NONE,
    Section.PROCEDURES,
    Section.OPERATIVE_DETAIL,
    Section.FINDINGS,
    Section.COMPLICATIONS,
    Section.HOSPITAL_COURSE,
    Section.ASSESSMENT,
    Section.OTHER,
}
_SIDE = words(
    r"(?P<Bilateral>bilateral(?:ly)?|both|right and left|left and right|(?-i:OU|B/L))"
    r"|(?:(?P<Right>right|(?-i:R|Rt|OD|RSO|R[UML]L))|(?P<Left>left|(?-i:L|Lt|OS|LSO|L[UL]L)))"
    r"(?! (?:\d|in place|open|intact|lateral (?:decub|posi)\w+|(?:upper|lower) quadrant))"
)
# These keep the work linear in a very long note. No real list or operation comes near them.
_MOST_SENTENCES, _LONGEST_LIST = 50, 5000
_NUMBERS = {
    word: number
    for number, spellings in enumerate(
        ["one single", "two double", "three triple", "four quadruple", "five quintuple", "six", "seven"], 1
    )
    for word in spellings.split()
}
NUMBER = rf"(\d+|{'|'.join(_NUMBERS)})"


class Note:
    """What one note says about this encounter."""

    def __init__(self, document: Document, device_key: Mapping[str, str]) -> None:
        self.document, self._device_key = document, device_key
        self.sections = {sentence.section for sentence in document.sentences}
        self._affirming: dict[str, list[Sentence]] = {}

    @cached_property
    def listed(self) -> str:
        """The text under `Procedure performed` and the like."""
        return self._text_of({Section.PROCEDURES})[:_LONGEST_LIST]

    @cached_property
    def diagnoses(self) -> str:
        return (self._text_of(_DIAGNOSES) or self._text_of({Section.INDICATION}))[:_LONGEST_LIST]

    @cached_property
    def usual_side(self) -> str | None:
        """The only side in the lists of procedures and diagnoses, or else one that the account clearly favours."""
        for text in (self.listed, self.diagnoses):
            if len(found := set(sides(text))) == 1:
                return found.pop()
        counts = Counter(
            sides(
                self._text_of({Section.OPERATIVE_DETAIL, Section.FINDINGS, Section.INDICATION, Section.HOSPITAL_COURSE})
            )
        )
        return next((side for side in ("Right", "Left") if counts[side] >= 0.75 * counts.total() > 0), None)

    def text(self, sentence: Sentence) -> str:
        return self.document.text[sentence.start : sentence.end]

    def says(self, pattern: str) -> bool:
        return bool(self.affirming(pattern) or words(pattern).search(self._devices))

    def affirming(self, pattern: str) -> list[Sentence]:
        """The sentences about this encounter that have the words, neither denied nor merely planned."""
        if pattern not in self._affirming:
            own = (sentence for sentence in self.document.sentences if sentence.section in _OF_THIS_ENCOUNTER)
            found = (sentence for sentence in own if self._affirms(sentence, pattern))
            self._affirming[pattern] = list(islice(found, _MOST_SENTENCES))
        return self._affirming[pattern]

    def _affirms(self, sentence: Sentence, pattern: str) -> bool:
        found = words(pattern).finditer(self.document.text, sentence.start, sentence.end)
        return any(not self.document.assertion(*match.span()) & NOT_DONE for match in found)

    @cached_property
    def _devices(self) -> str:
        """What the device key calls the brands that the note names."""
        capitalised = {word.lower() for word in re.findall(r"\b[A-Z]\w+", self.document.text)}
        return ". ".join(self._device_key[brand] for brand in sorted(capitalised & self._device_key.keys()))

    def _text_of(self, sections: set[Section]) -> str:
        return ". ".join(self.text(sentence) for sentence in self.document.sentences if sentence.section in sections)


@dataclass(frozen=True)
class Context:
    """One procedure's name, in widening circles of text."""

    name: str = field(repr=False)
    clause: str = field(repr=False)
    """The part of the sentence that is about this procedure and no other."""
    sentence: Sentence
    note: Note

    @property
    def statement(self) -> str:
        return self.note.text(self.sentence)

    @property
    def summary(self) -> str:
        """The sentence, with the note's lists of procedures and diagnoses."""
        return f"{self.clause}. {self.statement}. {self.note.listed}. {self.note.diagnoses}"

    def meets(self, condition: str) -> bool:
        """Each part between ` & ` is sought in the clause, the summary (`^`) or the note (`@`). `!` means absent."""
        for part in filter(None, condition.split(" & ")):
            wanted, part = not part.startswith("!"), part.removeprefix("!")
            if part.startswith("@"):
                found = self.note.says(part[1:])
            else:
                found = bool(words(part.removeprefix("^")).search(self.summary if part[0] == "^" else self.clause))
            if found != wanted:
                return False
        return True

    @property
    def side(self) -> str | None:
        if own := list(_SIDE.finditer(self.clause)):
            # `right leg and left leg` is bilateral, and `left tibia, right forearm` is not.
            parts = {"".join(self.clause[side.end() :].split()[:1]).strip(",.") for side in own}
            if len(parts) == 1 and len({side.lastgroup for side in own}) > 1:
                return "Bilateral"
            return min(own, key=lambda side: abs(side.start() - self.clause.find(self.name))).lastgroup
        return shared.pop() if len(shared := set(sides(self.statement))) == 1 else self.note.usual_side


def sides(text: str) -> list[str]:
    return [match.lastgroup or "" for match in _SIDE.finditer(text)]


def number_in(text: str, *patterns: str) -> int | None:
    """The number in the first pattern that matches, each of which holds `NUMBER` once."""
    for pattern in patterns:
        if match := words(pattern).search(text):
            return _NUMBERS.get(match[1].lower()) or int(match[1][:6])
    return None
