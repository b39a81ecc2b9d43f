"""A note as a coder reads it: its sections and sentences, and what it asserts of each mention."""

import re
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from medcode_spark.text import patterns
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.demographics import Demographics, Sex, find_demographics
from medcode_spark.text.reach import Scope
from medcode_spark.text.scopes import find_scopes
from medcode_spark.text.sections import Section, SectionSpan, find_sections
from medcode_spark.text.sentences import Sentence, list_items, split_sentences

_OF_SECTION = {
    Section.FAMILY_HISTORY: Assertion.FAMILY,
    Section.DIFFERENTIAL: Assertion.UNCERTAIN,
    Section.PAST_MEDICAL_HISTORY: Assertion.HISTORICAL,
    Section.PAST_SURGICAL_HISTORY: Assertion.HISTORICAL,
}
# Each replacement keeps the length, so offsets hold for the note as it was given.
_PLAIN_FORMS = {"\r\n": " \n", "\r": "\n", "\f": "\n", "\v": "\n", "\u2028": "\n", "\x85": "\n"} | {
    "\xa0": " ",
    "\ufeff": " ",
    "\u200b": " ",
    "\u2019": "'",
    "\u2010": "-",
    "\u2011": "-",
}
_OPENING_WORDS = re.compile(r"(\w+)(?: (\w+))?(?!\w|'s)")


class Document:
    """One note. Nothing is computed until it is asked for, and then only for the part that was asked about.

    Args:
        text: The note. All offsets are into this text, and an end is exclusive.

    Example:
        >>> note = Document("Assessment: no fever. Likely pneumonia.")
        >>> note.assertion(15, 20), note.section_at(15)
        (<Assertion.NEGATED: 1>, <Section.ASSESSMENT: 'assessment'>)
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._sentences_of: dict[SectionSpan, list[Sentence]] = {}
        self._lead_ins_of: dict[SectionSpan, dict[Sentence, Sentence]] = {}
        self._scopes_of: dict[Sentence, list[Scope]] = {}

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Every sentence, in order."""
        return [sentence for span in self._spans for sentence in self._sentences_in(span)]

    @property
    def age(self) -> float | None:
        """The patient's age in years, if the note states it."""
        return self._demographics.age

    @property
    def sex(self) -> Sex | None:
        """The patient's sex, "F" or "M", if the note states it."""
        return self._demographics.sex

    def section_at(self, offset: int) -> Section:
        """The section that holds an offset. A heading belongs to the section that it opens."""
        return self._span_at(offset).section

    def assertion(self, start: int, end: int) -> Assertion:
        """What the note asserts of a mention.

        Args:
            start: The offset of the mention's first character. Its sentence is the one that is read.
            end: The offset after its last character. A cue within the mention does not count.

        Returns:
            Every flag that applies, or `Assertion(0)` if the mention is affirmed, present and the patient's own.
        """
        span = self._span_at(start)
        sentences = self._sentences_in(span)
        at = bisect_right(sentences, start, key=lambda sentence: sentence.end)
        found = _OF_SECTION.get(span.section, Assertion(0))
        if at == len(sentences) or end <= sentences[at].start:
            return found
        sentence = sentences[at]
        own = self._governing(sentence, start, end)
        if found == Assertion.FAMILY and (Assertion.OTHER_PERSON in own or self._is_about_patient(sentence)):
            found = Assertion(0)
        found |= own
        if span.section == Section.INSTRUCTIONS:  # The heading may be the cue, as "Return precautions" is.
            heading = Sentence(span.start, span.body, span.section, opens_item=True, bullet=False)
            found |= self._governing(heading, span.body, span.body + 1) & Assertion.HYPOTHETICAL
        if lead_in := self._lead_ins(span).get(sentence):
            found |= self._governing(lead_in, lead_in.end, lead_in.end + 1)
        # "No findings to suggest pneumonia" denies it, and leaves no doubt.
        return found & ~Assertion.UNCERTAIN if Assertion.NEGATED in found else found

    def is_plainly_affirmed(self, start: int, end: int) -> bool:
        """Whether no cue or section has a say anywhere in this stretch. It is far quicker than `assertion`."""
        starts, ends = self._governed
        at = bisect_right(starts, end) - 1
        return at < 0 or ends[at] < start

    def cue_spans(self, sentence: Sentence) -> list[tuple[int, int]]:
        """The start and end of each cue in a sentence, in order."""
        return sorted({(scope.cue_start, scope.cue_end) for scope in self._scopes(sentence)})

    @cached_property
    def _plain(self) -> str:
        text = self.text
        for written, plain in _PLAIN_FORMS.items():
            text = text.replace(written, plain)
        return text

    @cached_property
    def _spans(self) -> list[SectionSpan]:
        return find_sections(self._plain)

    @cached_property
    def _demographics(self) -> Demographics:
        return find_demographics(self._plain)

    @cached_property
    def _governed(self) -> tuple[list[int], list[int]]:
        """The starts of the stretches that something governs, in order, and the furthest end up to each."""
        stretches: list[tuple[int, int]] = []
        for span in self._spans:
            if span.section in _OF_SECTION or span.section == Section.INSTRUCTIONS:
                stretches.append((span.start, span.end))
                continue
            stretches += [(item.start, item.end) for item in self._lead_ins(span)]
            for sentence in self._sentences_in(span):
                stretches += [(scope.start, scope.end) for scope in self._scopes(sentence)]
        stretches.sort()
        return [start for start, _ in stretches], list(accumulate((end for _, end in stretches), max))

    def _span_at(self, offset: int) -> SectionSpan:
        return self._spans[max(bisect_right(self._spans, offset, key=lambda span: span.start) - 1, 0)]

    def _sentences_in(self, span: SectionSpan) -> list[Sentence]:
        if span not in self._sentences_of:
            self._sentences_of[span] = split_sentences(self._plain, span)
        return self._sentences_of[span]

    def _scopes(self, sentence: Sentence) -> list[Scope]:
        if sentence not in self._scopes_of:
            self._scopes_of[sentence] = find_scopes(self._plain, sentence.start, sentence.end)
        return self._scopes_of[sentence]

    def _governing(self, sentence: Sentence, start: int, end: int) -> Assertion:
        found = Assertion(0)
        for scope in self._scopes(sentence):
            if scope.governs(start, end):
                found |= scope.assertion
        return found

    def _is_about_patient(self, sentence: Sentence) -> bool:
        opening = _OPENING_WORDS.match(self._plain, sentence.start, sentence.end)
        subjects = patterns.phrases("cues", "the patient")
        return bool(opening and (opening[0].lower() in subjects or opening[1].lower() in subjects))

    def _lead_ins(self, span: SectionSpan) -> dict[Sentence, Sentence]:
        """For each item of a list, the line that introduces the list, such as "Denies:" or "Return for:"."""
        if span not in self._lead_ins_of:
            has_colon = self._plain.find(":", span.body, span.end) >= 0
            self._lead_ins_of[span] = dict(list_items(self._plain, self._sentences_in(span))) if has_colon else {}
        return self._lead_ins_of[span]
