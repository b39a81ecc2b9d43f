"""Links the diagnoses of an encounter's notes to ICD-10-CM codes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from medcode_spark.coders.builtin import salience
from medcode_spark.coders.builtin.completion import SIDES, Context, complete, needs_side
from medcode_spark.coders.builtin.lexicon import content_words, implied_by, normal_form, word_list
from medcode_spark.coders.builtin.matching import ClauseMatcher, Match
from medcode_spark.coders.builtin.measures import measured_codes
from medcode_spark.coders.builtin.phrases import Link, Phrase, clauses_of
from medcode_spark.coders.builtin.terms import Dictionary
from medcode_spark.codes.code_tree import node_of, title_of
from medcode_spark.guidelines.facts import Facts
from medcode_spark.guidelines.pregnancy_rules import trimester
from medcode_spark.guidelines.redundancy_rules import says_more
from medcode_spark.guidelines.tables import code_set
from medcode_spark.text.abbreviations import Abbreviations
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Document, Sentence

Spans = tuple[tuple[int, int], ...]

_ADULT_YEARS = 18
_OF_SIDES = SIDES.union(*map(implied_by, SIDES))
_FRACTURE, _DISPLACEMENTS = normal_form("fracture"), content_words("displaced nondisplaced")
_NOT_THE_PATIENTS = ~(Assertion.HISTORICAL | Assertion.RESOLVED | Assertion.UNCERTAIN)


class Mention(NamedTuple):
    code: str
    score: float
    spans: Spans


@dataclass(frozen=True, repr=False, eq=False)
class _Found:
    match: Match
    clause: Sequence[Phrase]
    sentence: Sentence
    context: Context
    spans: Spans

    @property
    def assertion(self) -> Assertion:
        return self.clause[self.match.phrases[0]].assertion

    @property
    def is_affirmed(self) -> bool:
        return not self.assertion & _NOT_THE_PATIENTS

    @property
    def named(self) -> set[str]:
        return {self.clause[number].tokens[at].word for number, at in self.match.places} - word_list("qualifiers")


class DiagnosisLinker:
    def __init__(self, dictionary: Dictionary, abbreviations: Abbreviations) -> None:
        self._dictionary, self._abbreviations = dictionary, abbreviations

    def link(self, document: Document, facts: Facts) -> list[Mention]:
        """The mentions of one note, with those that it denies or doubts: the guidelines set such codes aside."""
        text, ambient = document.text, _ambient_words(facts)
        clauses = [
            (sentence, clause)
            for sentence in document.sentences
            if sentence.section not in salience.UNREAD
            for expansions in [self._abbreviations.expand(text, sentence.start, sentence.end, sentence.section)]
            for clause in clauses_of(document, text, sentence, expansions, self._dictionary.form_of)
        ]
        found = [one for sentence, clause in clauses for one in self._in_clause(sentence, clause, ambient)]
        phrases = [phrase for _, clause in clauses for phrase in clause if not phrase.is_denied]
        coded = [(one, code) for one in found for code in _codes(one, phrases, facts) if facts.allows(code)]
        placements = [salience.Placement(code, one.sentence, one.spans[0][0], one.is_affirmed) for one, code in coded]
        scores = _with_detail_elsewhere(coded, salience.scores(placements, text, in_hospital=facts.in_hospital))
        mentions = [Mention(code, score, one.spans) for (one, code), score in zip(coded, scores, strict=True)]
        return [*mentions, *(Mention(*one) for one in measured_codes(text, facts))]

    def _in_clause(
        self, sentence: Sentence, clause: Sequence[Phrase], ambient: Mapping[str, float]
    ) -> Iterator[_Found]:
        matcher = ClauseMatcher(self._dictionary, clause, ambient)
        matches = matcher.matches()
        for match in matches:
            context = _context(match, matches, clause)
            yield _Found(
                match, clause, sentence, context._replace(said=context.said | set(ambient)), _spans(match, clause)
            )


def _with_detail_elsewhere(coded: Sequence[tuple[_Found, str]], scores: list[float]) -> list[float]:
    """Where the list says `heart failure` and the history `chronic systolic heart failure`, the latter is coded."""
    stated = {
        (
            code,
            frozenset(one.named | one.context.said & word_list("anatomy")),
            one.assertion & Assertion.HISTORICAL,
        ): score
        for (one, code), score in zip(coded, scores, strict=True)
        if one.is_affirmed and score >= salience.THRESHOLD
    }
    for at, (one, code) in enumerate(coded):
        if scores[at] < salience.THRESHOLD and not one.assertion & ~Assertion.HISTORICAL:
            for (vague, words, past), score in stated.items():
                if past in one.assertion and words <= one.context.said and says_more(code, vague):
                    scores[at] = max(scores[at], score)
    return scores


def _ambient_words(facts: Facts) -> dict[str, float]:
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


def _context(match: Match, matches: Sequence[Match], clause: Sequence[Phrase]) -> Context:
    """A mention's own phrases, and those beside them that name no other condition."""
    others = {number for other in matches if other is not match for number in other.phrases}
    said = {word for number in match.phrases for word in clause[number].words}
    own_sides, denied = said & SIDES, set[str]()
    for step, edge in ((1, match.phrases[-1]), (-1, match.phrases[0])):
        number = edge + step
        while 0 <= number < len(clause):
            phrase = clause[number]
            if phrase.is_denied and not clause[edge].is_denied:
                denied |= phrase.words if step > 0 else set()
            elif number not in others or (step > 0 and phrase.link == Link.WITH):
                said |= phrase.words - (_OF_SIDES if own_sides or number in others else set())
            else:
                break
            number += step
    if len(said & SIDES) > 1:
        said = said - _OF_SIDES | {_nearest_side(match, clause)}
    return Context(frozenset(said), frozenset(denied))


def _nearest_side(match: Match, clause: Sequence[Phrase]) -> str:
    middle = sum(clause[number].tokens[at].start for number, at in match.places) / len(match.places)
    sides = (token for phrase in clause for token in phrase.tokens if token.word in SIDES)
    return min(sides, key=lambda token: abs(token.start - middle)).word


def _codes(found: _Found, phrases: Sequence[Phrase], facts: Facts) -> Iterator[str]:
    for node in filter(None, map(node_of, found.match.term.codes)):
        context = found.context
        if not context.said & SIDES and needs_side(node):
            context = context._replace(said=context.said | _side_elsewhere(found, phrases))
        if _FRACTURE in context.said and not context.said & _DISPLACEMENTS:
            elsewhere = (phrase.words for phrase in phrases if _FRACTURE in phrase.words)
            context = context._replace(said=context.said | (_DISPLACEMENTS & set().union(*elsewhere)))
        context = context._replace(said=context.said.union(*map(implied_by, context.said & SIDES)))
        codes = complete(node, context)
        if "unspecified trimester" in (title_of(codes[0]) or "") and (number := trimester(facts.weeks)):
            said = content_words(f"{('first', 'second', 'third')[number - 1]} trimester")
            codes = complete(node, context._replace(said=context.said | said))
        yield from codes
        # A site's pain code does not say that the pain is chronic (guideline I.C.6.b.1.b).
        if node.code in code_set("pain of a site") and content_words("chronic") <= context.said:
            yield "G89.29"


def _side_elsewhere(found: _Found, phrases: Sequence[Phrase]) -> set[str]:
    """The one side that the note gives to this site or condition, or else that its sentence or the whole note has."""
    anchors = found.named & word_list("anatomy") or found.named - word_list("vague")
    of_site = [phrase for phrase in phrases if not anchors.isdisjoint(phrase.words)]
    for near in (of_site, found.clause, phrases if found.match.term.codes[0][0] in "SM" else ()):
        if sides := {word for phrase in near for word in phrase.words & SIDES}:
            return sides if len(sides) == 1 else set()
    return set()


def _spans(match: Match, clause: Sequence[Phrase]) -> Spans:
    """One span for each phrase, widened over the qualifiers that stand before it."""
    spans: list[tuple[int, int]] = []
    for number in match.phrases:
        tokens, own = clause[number].tokens, [at for phrase, at in match.places | match.extras if phrase == number]
        first = min(own)
        while first and tokens[first - 1].word in word_list("sides"):
            first -= 1
        span = tokens[first].start, tokens[max(own)].end
        if not spans or span[0] >= spans[-1][1]:  # the phrases of one abbreviation share its span
            spans.append(span)
    return tuple(spans)
