"""Clinical abbreviations, and the sense that each has where it stands."""

import csv
import os
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from medcode_spark.errors import InputError
from medcode_spark.text import patterns
from medcode_spark.text.sections import Section

_PIECE = re.compile(r"[^\W\d_]+|\d+|[/&+]")
# The pieces of one abbreviation are written together, or have a dot, a hyphen or a space between them.
_JOINS = frozenset({"", ".", "-", " ", ". ", "\n", "\r\n"})
_WORD = re.compile(r"[^\W\d_]+")
_VALUE = re.compile(
    r" ?(?:[:=]|of|is|was)? ?[<>]?\d++"
    r"(?![\d.]*\s*(?:years?|yrs?|months?|weeks?|days?)\b|[.)] [A-Z])(?<!19\d\d)(?<!20\d\d)"
)
# The number in "DM 2 years" or "CKD 3.5" is no part of the abbreviation.
_GOES_ON_COUNTING = re.compile(r"[./]\d| ?(?:years?|yrs?|months?|weeks?|days?)\b")
_NUMBER_BEFORE = re.compile(r"\d ?$")
_MEANING_HEADERS = frozenset({"meaning", "expansion", "definition", "description", "sense", "long form", "full form"})
_CONTEXT_CHARS, _LONGEST_WORD = 120, 4
_DIAGNOSIS_SECTIONS = frozenset(
    {
        Section.PAST_MEDICAL_HISTORY,
        Section.FAMILY_HISTORY,
        Section.PROBLEM_LIST,
        Section.ASSESSMENT,
        Section.ADMISSION_DIAGNOSIS,
        Section.PRINCIPAL_DIAGNOSIS,
        Section.FINAL_DIAGNOSIS,
        Section.DIFFERENTIAL,
        Section.INDICATION,
        Section.COMPLICATIONS,
    }
)


class Expansion(NamedTuple):
    start: int
    end: int
    meaning: str


class _Sense(NamedTuple):
    written: str
    meaning: str  # Empty where the letters are to be left alone.
    conditions: tuple[str, ...]  # One must hold, if there are any.


class Abbreviations:
    """The built-in abbreviations, and a user's own. `patterns/abbreviations.tsv` describes how a sense is chosen."""

    def __init__(self, user_entries: Mapping[str, str] | None = None) -> None:
        # A short abbreviation in capitals may be an ordinary word in small letters. Any other is safe in any case.
        own = [
            _Sense(written if written.isupper() and len(written) <= _LONGEST_WORD else written.lower(), meaning, ())
            for written, meaning in (user_entries or {}).items()
        ]
        self._senses: dict[tuple[str, ...], list[_Sense]] = {}
        for sense in [*own, *_built_in()]:
            self._senses.setdefault(_key(sense.written), []).append(sense)
        self._beginnings = {key[:length] for key in self._senses for length in range(1, len(key) + 1)}

    @classmethod
    def load(cls, extra: Path | None = None) -> Self:
        """Read the abbreviations.

        Args:
            extra: A CSV file of abbreviations and their meanings, which come before the built-in ones. By default it
                is the file that `MEDCODE_ABBREVIATIONS` names, if any.

        Returns:
            The abbreviations, ready to expand.

        Example:
            >>> Abbreviations.load().expand("h/o CHF", 0, 7, Section.NONE)[1].meaning
            'congestive heart failure'
        """
        own = extra or os.environ.get("MEDCODE_ABBREVIATIONS")
        return cls(read_user_list(Path(own)) if own else None)

    def expand(self, text: str, start: int, end: int, section: Section) -> list[Expansion]:
        """Find the abbreviations of one sentence.

        Args:
            text: The whole note.
            start: Where the sentence starts.
            end: Where it ends.
            section: Its section, which helps to choose a sense.

        Returns:
            The abbreviations in order, with offsets into the note. One whose sense is unclear is left out.
        """
        pieces = list(_PIECE.finditer(text, start, end))
        words, found = [piece[0].lower() for piece in pieces], list[Expansion]()
        for at, word in enumerate(words):
            first = pieces[at].start()
            if (word,) not in self._beginnings or (found and first < found[-1].end) or _is_within_word(text, first):
                continue
            for last, senses in reversed(list(self._candidates(text, pieces, words, at))):
                place = _Place(text, start, end, first, last, section)
                if sense := next((sense for sense in senses if place.fits(sense)), None):
                    if sense.meaning:
                        found.append(Expansion(first, last, sense.meaning))
                    break
        return found

    def _candidates(
        self, text: str, pieces: list[re.Match[str]], words: list[str], at: int
    ) -> Iterator[tuple[int, list[_Sense]]]:
        """The end and the senses of each abbreviation that starts at this piece, the shortest first."""
        for last in range(at, len(pieces)):
            key = tuple(words[at : last + 1])
            if key not in self._beginnings:
                return
            if last > at and text[pieces[last - 1].end() : pieces[last].start()] not in _JOINS:
                return
            if key in self._senses and not _is_within_word(text, pieces[last].end()):
                yield pieces[last].end(), self._senses[key]


class _Place(NamedTuple):
    """Where an abbreviation stands."""

    text: str
    sentence_start: int
    sentence_end: int
    start: int
    end: int
    section: Section

    @property
    def before(self) -> str:
        return self.text[max(self.start - _CONTEXT_CHARS, self.sentence_start) : self.start]

    @property
    def after(self) -> str:
        return self.text[self.end : min(self.end + _CONTEXT_CHARS, self.sentence_end)]

    def fits(self, sense: _Sense) -> bool:
        written = self.text[self.start : self.end]
        if sense.written[0].isupper() and _PIECE.findall(written) != _PIECE.findall(sense.written):
            return False
        if written[-1].isdigit() and written[-2:-1] in " ./" and _GOES_ON_COUNTING.match(self.after):
            return False
        return not sense.conditions or any(all(map(self._holds, both.split("+"))) for both in sense.conditions)

    def _holds(self, condition: str) -> bool:
        if condition.startswith("!"):
            return not self._holds(condition[1:])
        if condition.startswith("@"):
            return self._is_in(condition[1:])
        if condition.startswith("<"):
            return _is_among(_WORD.findall(self.before)[-1:], condition[1:]) and self.before[-1:] in " -\n"
        if condition.startswith(">"):
            return _is_among(_WORD.findall(self.after)[:1], condition[1:]) and self.after[:1] in " -.\r\n"
        return _is_among(_WORD.findall(f"{self.before} {self.after}"), condition)

    def _is_in(self, setting: str) -> bool:
        match setting:
            case "diagnoses":
                return self.section in _DIAGNOSIS_SECTIONS
            case "value":
                return bool(_VALUE.match(self.after))
            case "unit":
                return bool(_NUMBER_BEFORE.search(self.before[-2:]))
            case "label":
                return self.after.startswith(":")
            case "capitals":
                words = _WORD.findall(f"{self.before} {self.after}")
                return not any(map(str.islower, words)) and _is_among(words, "$prose")
            case "item":
                return self.before.rstrip()[-1:] in ",;:" and self.after.lstrip()[:1] in ",;."
        return self.section == Section(setting)


def _is_among(words: list[str], wanted: str) -> bool:
    """`wanted` is a word, the start of words ("cardi*") or a group of them ("$heart")."""
    whole, beginnings = _wanted_words(wanted)
    return any(word in whole or word.startswith(beginnings) for word in map(str.lower, words))


@cache
def _wanted_words(wanted: str) -> tuple[frozenset[str], tuple[str, ...]]:
    words = patterns.phrases("contexts", wanted[1:]) if wanted.startswith("$") else frozenset({wanted})
    return words, tuple(word[:-1] for word in words if word.endswith("*"))


def _is_within_word(text: str, offset: int) -> bool:
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and offset > 0 and (pair.isalnum() or (pair[0] in "'\u2019" and pair[1].isalpha()))


def _key(written: str) -> tuple[str, ...]:
    return tuple(_PIECE.findall(written.lower()))


@cache
def _built_in() -> list[_Sense]:
    senses = []
    for line in (patterns.FOLDER / "abbreviations.tsv").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            forms, meaning, *conditions = line.split("\t")
            for written in patterns.expand(forms):
                senses.append(_Sense(written, meaning.strip("-"), tuple(" ".join(conditions).split())))
    return senses


def read_user_list(file: Path) -> dict[str, str]:
    """Read a user's own abbreviations.

    Args:
        file: A CSV file with two columns, the abbreviation and its meaning, with or without a header. An empty
            meaning turns an abbreviation off.

    Returns:
        The meaning of each abbreviation.
    """
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            rows = [
                [" ".join(cell.split()) for cell in row]
                for row in csv.reader(lines, skipinitialspace=True, strict=True)
            ]
    except OSError as error:
        raise InputError(f"Cannot read the abbreviations in {file}: {error.strerror}.") from None
    except csv.Error:
        raise InputError(f"{file} has a double quote that is not closed, or text after one that is.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not a CSV file in UTF-8. Save it as CSV UTF-8.") from None
    meanings: dict[str, str] = {}
    for number, row in enumerate(rows, 1):
        if not any(row):
            continue
        if row[0].lower() in _MEANING_HEADERS and not meanings:
            raise InputError(f"{file} has the meanings in its first column. Put the abbreviations first.")
        if len(row) < 2 or any(row[2:]) or not _key(row[0]):
            raise InputError(
                f"Row {number} of {file} must have two columns with a comma between them: an abbreviation and its "
                "meaning. Put a meaning that has a comma in double quotes."
            )
        if row[1].lower() in _MEANING_HEADERS:
            continue
        if meanings.setdefault(row[0], row[1]) != row[1]:
            raise InputError(f"Row {number} of {file} gives {row[0]} a second meaning. Keep one of the two.")
    return meanings
