"""Links the diagnoses of an encounter's notes to ICD-10-CM codes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from medcode_spark.coders.builtin import salience
from medcode_spark.coders.builtin.lexicon import content_words, word_list
from medcode_spark.coders.builtin.matching import ClauseMatcher
from medcode_spark.coders.builtin.measures import measured_codes
from medcode_spark.coders.builtin.occurrences import NoteDetails, Occurrence, Spans
from medcode_spark.coders.builtin.phrases import Phrase, clauses_of
from medcode_spark.coders.builtin.terms import Dictionary
from medcode_spark.guidelines.facts import Facts
from medcode_spark.guidelines.redundancy_rules import says_more
from medcode_spark.guidelines.tables import code_set
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document, Sentence

_ADULT_YEARS = 18


class Mention(NamedTuple):
    code: str
    score: float
    spans: Spans


class DiagnosisLinker:
    def __init__(self, dictionary: Dictionary, abbreviations: Abbreviations) -> None:
        self._dictionary, self._abbreviations = dictionary, abbreviations

    def link(self, facts: Facts) -> dict[str, list[Mention]]:
        """Each note's mentions, with those that it denies or doubts: the guidelines set such codes aside."""
        notes = {note_id: self._in_note(document, facts) for note_id, document in facts.documents.items()}
        best = {note_id: max((one.score for one in own), default=0) for note_id, own in notes.items()}
        # A discharge summary speaks for the stay, and a provider's assessment outranks a nurse's or a report's story.
        leading = max(
            (tier for tier in (salience.PROBLEM, salience.FINAL) if max(best.values(), default=0) >= tier), default=0
        )
        return {
            note_id: own if best[note_id] >= leading else list(map(_outranked, own)) for note_id, own in notes.items()
        }

    def _in_note(self, document: Document, facts: Facts) -> list[Mention]:
        ambient, clauses = _ambient_words(facts), list(self._clauses(document))
        details = NoteDetails(phrase for _, clause in clauses for phrase in clause)
        coded = [
            (one, code)
            for sentence, clause in clauses
            for matches in [ClauseMatcher(self._dictionary, clause, ambient).matches()]
            for one in Occurrence.all_of(matches, clause, sentence, ambient.keys())
            for code in one.codes(details, facts)
            if facts.allows(code)
        ]
        placements = [_placement(one, code) for one, code in coded]
        scores = _with_detail_elsewhere(coded, salience.scores(placements, document, in_hospital=facts.in_hospital))
        mentions = [Mention(code, score, one.spans) for (one, code), score in zip(coded, scores, strict=True)]
        return [*mentions, *(Mention(*one) for one in measured_codes(document.text, facts))]

    def _clauses(self, document: Document) -> Iterator[tuple[Sentence, list[Phrase]]]:
        for sentence in document.sentences:
            if sentence.section not in salience.UNREAD:
                expansions = self._abbreviations.expand(document.text, sentence.start, sentence.end, sentence.section)
                for clause in clauses_of(document, sentence, expansions, self._dictionary.form_of):
                    yield sentence, clause


def _placement(one: Occurrence, code: str) -> salience.Placement:
    is_certain = Assertion.UNCERTAIN not in one.assertion
    return salience.Placement(code, one.sentence, one.spans[0][0], one.is_affirmed, is_certain, one.match.is_loose)


def _outranked(mention: Mention) -> Mention:
    """Beside a note with more authority, another adds only the conditions that bear on the care."""
    is_listed = mention.score >= salience.PROBLEM and mention.code in code_set("complications")
    counts = is_listed or mention.code in code_set("comorbidities") or mention.code in code_set("circumstances")
    return mention._replace(score=min(mention.score, salience.REPORTED if counts else salience.DISCUSSED))


def _with_detail_elsewhere(coded: Sequence[tuple[Occurrence, str]], scores: list[float]) -> list[float]:
    """Where the list says `heart failure` and the history `chronic systolic heart failure`, the latter is coded."""
    stated: dict[tuple[str, frozenset[str], Assertion], float] = {}
    for (one, code), score in zip(coded, scores, strict=True):
        if one.is_affirmed and score >= salience.THRESHOLD:
            words = frozenset(one.named | one.context.said & word_list("anatomy"))
            stated[code, words, one.assertion & Assertion.HISTORICAL] = score
    for at, (one, code) in enumerate(coded):
        if scores[at] < salience.THRESHOLD and one.assertion in Assertion.HISTORICAL:
            for (vague, words, past), score in stated.items():
                if words <= one.context.said and past in one.assertion and says_more(code, vague):
                    scores[at] = max(scores[at], score)
    return scores


def _ambient_words(facts: Facts) -> dict[str, float]:
    """What holds for the whole note though a sentence need not say it, and what each word adds to a match."""
    said = {"male": -0.5} if facts.sex == "M" else {"female": -0.5} if facts.sex == "F" else {}
    if facts.age is not None and facts.age < _ADULT_YEARS:
        said["child"] = 0.1
    if facts.is_newborn:
        said["newborn"] = 3
    if facts.is_pregnant:
        said |= {"pregnancy": -0.5, "maternal": -0.5}
        if facts.has_delivered:
            said["childbirth"] = 0.5
    return {word: bonus for text, bonus in said.items() for word in content_words(text)}
