"""Finds the names of procedures in a note, and keeps the codes that a coder would assign."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

from medcode_spark.coders.builtin.procedures import bedside, cardiac, endoscopy, spine
from medcode_spark.coders.builtin.procedures.anatomy import Anatomy
from medcode_spark.coders.builtin.procedures.books import ProcedureBooks, compile_procedures
from medcode_spark.coders.builtin.procedures.building import Builder, Built
from medcode_spark.coders.builtin.procedures.context import Context, Note
from medcode_spark.coders.builtin.procedures.patterns import Kind, Name, cues, names, words
from medcode_spark.coders.builtin.procedures.selection import includes, is_restated, precedence
from medcode_spark.coders.builtin.procedures.statements import Standing, may_report, standing
from medcode_spark.coders.builtin.procedures.tables import Tables
from medcode_spark.codes.reference import Book, BookFile
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.document import Document
from medcode_spark.text.sentences import Sentence

BUILDERS: dict[str, Callable[[Builder, Context], Iterator[Built]]] = {
    "coronary-bypass": cardiac.coronary_bypass,
    "coronary-dilation": cardiac.coronary_dilation,
    "pacemaker": cardiac.pacemaker,
    "spinal-fusion": spine.spinal_fusion,
    "discectomy": spine.discectomy,
    "spinal-decompression": spine.spinal_decompression,
    "endoscopy": endoscopy.endoscopy,
    "ventilation": bedside.ventilation,
    "transfusion": bedside.transfusion,
}
# These are set by judgement, not fitted. A coder would assign a code that scores 0.5 or more.
_SCORES = {
    Standing.LISTED: {Kind.MAJOR: 0.95, Kind.BEDSIDE: 0.9, Kind.GENERAL: 0.7, Kind.MINOR: 0.6, Kind.ROUTINE: 0.3},
    Standing.REPORTED: {Kind.MAJOR: 0.8, Kind.BEDSIDE: 0.75, Kind.GENERAL: 0.55, Kind.MINOR: 0.4, Kind.ROUTINE: 0.2},
    Standing.INTENDED: {Kind.MAJOR: 0.6, Kind.BEDSIDE: 0.6, Kind.GENERAL: 0.5, Kind.MINOR: 0.4, Kind.ROUTINE: 0.1},
    Standing.DESCRIBED: {Kind.MAJOR: 0.6, Kind.BEDSIDE: 0.55, Kind.GENERAL: 0.3, Kind.MINOR: 0.3, Kind.ROUTINE: 0.1},
}
_ASSIGNED = 0.5
# Replacement, Insertion and Bypass leave something behind.
_LASTING_OPERATIONS = "RH1"
_SEPARATOR = re.compile(r"[,;]|\b(?:and|with|plus|then|followed by|as well as)\b|\s[+/]\s", re.IGNORECASE)
_EXPLICIT = r"^underwent|(?:taken|brought) to|performed|presents for"
_CONDITION_REACH = 60


class ProcedureMention(NamedTuple):
    code: str
    title: str
    score: float
    start: int
    end: int


class _Match(NamedTuple):
    start: int
    end: int
    name: Name


class ProcedureLinker:
    """Links a note to ICD-10-PCS codes, with no training.

    Args:
        books: What `compile_procedures` returns.
    """

    def __init__(self, books: ProcedureBooks) -> None:
        self._books, self._tables = books, Tables(books)

    @classmethod
    def load(cls, books: Mapping[Book, BookFile]) -> Self:
        return cls(compile_procedures(books))

    def titles(self) -> dict[str, str]:
        """Every code that it can give, with its title."""
        return self._tables.titles()

    def link(self, document: Document, abbreviations: Abbreviations) -> list[ProcedureMention]:
        """The procedures of this encounter, the main one first. A coder would assign those that score 0.5 or more."""
        note = Note(document, self._books["device_key"])
        # A sentence that is copied forward is read once.
        stated: dict[Standing, dict[tuple[Name, str], tuple[_Match, Context]]] = {one: {} for one in Standing}
        for sentence in document.sentences:
            if may_report(note, sentence):
                for match, context in self._procedures(note, sentence, abbreviations):
                    if how := standing(note, sentence, match.start, match.end):
                        stated[how].setdefault((match.name, context.clause), (match, context))
        found: dict[str, ProcedureMention] = {}
        for how, procedures in stated.items():
            earlier = [code for code, mention in found.items() if mention.score >= _ASSIGNED]
            for (start, end, name), context in procedures.values():
                for code, is_certain in self._codes(name, context):
                    is_vague = name.kind == Kind.GENERAL and how != Standing.LISTED and not context.meets(_EXPLICIT)
                    score = _SCORES[how][name.kind] / (1 if is_certain and not is_vague else 2)
                    is_new = code not in found or found[code].score < score
                    if is_new and not is_restated(code, name, note, earlier):
                        found[code] = ProcedureMention(code, self._tables.title(code), score, start, end)
        kept = self._without_parts_of_others(found)
        return sorted(kept, key=lambda one: (one.score < _ASSIGNED, precedence(one.code), -one.score, one.start))

    @cached_property
    def _builder(self) -> Builder:
        return Builder(self._tables, Anatomy(self._books))

    def _codes(self, name: Name, context: Context) -> Iterator[Built]:
        build = BUILDERS.get(name.codes)
        built = build(self._builder, context) if build else self._builder.build(name.codes, context)
        return (one for one in built if one.code in self._tables)

    def _procedures(
        self, note: Note, sentence: Sentence, abbreviations: Abbreviations
    ) -> Iterator[tuple[_Match, Context]]:
        text = note.document.text
        expansions = abbreviations.expand(text, sentence.start, sentence.end, sentence.section)
        whole = Context("", note.text(sentence), sentence, note)
        matches = [
            one._replace(start=one.start + sentence.start, end=one.end + sentence.start) for one in self._matches(whole)
        ]
        spelled = {match: text[match.start : match.end] for match in matches}
        for start, end, meaning in expansions:
            if not _overlaps(start, end, matches):
                for match in self._matches(replace(whole, clause=meaning)):
                    spelled[_Match(start, end, match.name)] = meaning[match.start : match.end]
        matches = sorted(spelled)
        for match, (start, end) in zip(matches, _clauses(text, sentence, matches), strict=True):
            meanings = " ".join(one.meaning for one in expansions if start <= one.start < end)
            yield match, Context(spelled[match], f"{text[start:end]} {meanings}", sentence, note)

    def _matches(self, context: Context) -> list[_Match]:
        """The table's own names come first, then the Index's, and then the root operations."""
        text, matches = context.clause, list[_Match]()
        index = self._books["index"]
        terms = (re.sub(r"ies$", "y", word) for word in re.findall(r"[a-z]{7,}", text.lower()))
        indexed = [Name(Kind.MAJOR, index[term], term) for term in terms if term in index]
        for name in sorted([*names(), *indexed], key=lambda name: name.kind == Kind.GENERAL):
            if name.kind == Kind.GENERAL and any(match.name.codes == "endoscopy" for match in matches):
                break
            for found in words(f"(?:{name.pattern})s?").finditer(text):
                near = text[max(found.start() - _CONDITION_REACH, 0) : found.end() + _CONDITION_REACH]
                is_undone = name.codes[2] in _LASTING_OPERATIONS and cues("{UNDOING}").search(text[: found.start()])
                if is_undone or _overlaps(*found.span(), matches):
                    continue
                if replace(context, clause=near).meets(name.condition):
                    matches.append(_Match(*found.span(), name))
        return matches

    def _without_parts_of_others(self, found: dict[str, ProcedureMention]) -> Iterator[ProcedureMention]:
        if {"4A023N6", "4A023N7"} <= found.keys():  # the right heart and the left
            found.setdefault("4A023N8", found["4A023N7"]._replace(code="4A023N8", title=self._tables.title("4A023N8")))
        assigned = [code for code, mention in found.items() if mention.score >= _ASSIGNED]
        return (mention for code, mention in found.items() if not any(includes(other, code) for other in assigned))


def _overlaps(start: int, end: int, matches: list[_Match]) -> bool:
    return any(start < match.end and match.start < end for match in matches)


def _clauses(text: str, sentence: Sentence, matches: list[_Match]) -> Iterator[tuple[int, int]]:
    """Cuts the sentence at the last separator between one name and the next. Names with none between share a clause."""
    cuts = [sentence.start, sentence.end]
    for first, second in pairwise(matches):
        if separators := list(_SEPARATOR.finditer(text, first.end, second.start)):
            cuts.append(separators[-1].start())
    for match in matches:
        yield max(cut for cut in cuts if cut <= match.start), min(cut for cut in cuts if cut >= match.end)
