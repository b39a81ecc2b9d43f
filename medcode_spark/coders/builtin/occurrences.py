"""A matched term in its place, with the words near it and elsewhere in the note that complete its code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from medcode_spark.coders.builtin.completion import SIDES, Context, complete, needs_side
from medcode_spark.coders.builtin.lexicon import content_words, implied_by, normal_form, word_list
from medcode_spark.coders.builtin.matching import Match
from medcode_spark.coders.builtin.phrases import Link, Phrase
from medcode_spark.codes.code_tree import node_of, title_of
from medcode_spark.guidelines.facts import Facts
from medcode_spark.guidelines.pregnancy_rules import trimester
from medcode_spark.guidelines.tables import code_set
from medcode_spark.text.assertions import Assertion
from medcode_spark.text.document import Sentence

Spans = tuple[tuple[int, int], ...]

_OF_SIDES = SIDES.union(*map(implied_by, SIDES))
_FRACTURE, _CHRONIC = normal_form("fracture"), normal_form("chronic")
_DISPLACEMENTS = content_words("displaced nondisplaced")
_NOT_THE_PATIENTS = ~(Assertion.HISTORICAL | Assertion.RESOLVED | Assertion.UNCERTAIN)


class NoteDetails:
    """The sides and displacements that a note gives anywhere, by the words that they stand with."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self._details: dict[str, set[str]] = defaultdict(set)
        self.sides: set[str] = set()
        for phrase in phrases:
            if not phrase.is_denied and (details := phrase.words & (SIDES | _DISPLACEMENTS)):
                self.sides |= details & SIDES
                for word in phrase.words:
                    self._details[word] |= details

    def beside(self, words: Iterable[str]) -> set[str]:
        return {detail for word in words for detail in self._details.get(word, ())}


@dataclass(frozen=True, repr=False, eq=False)
class Occurrence:
    match: Match
    clause: Sequence[Phrase]
    sentence: Sentence
    context: Context

    @classmethod
    def all_of(
        cls, matches: Sequence[Match], clause: Sequence[Phrase], sentence: Sentence, ambient: Set[str]
    ) -> Iterator["Occurrence"]:
        for match in matches:
            context = _context(match, matches, clause)
            yield cls(match, clause, sentence, context._replace(said=context.said | ambient))

    @property
    def assertion(self) -> Assertion:
        return self.clause[self.match.phrases[0]].assertion

    @property
    def is_affirmed(self) -> bool:
        return not self.assertion & _NOT_THE_PATIENTS

    @cached_property
    def named(self) -> set[str]:
        """The words that name the condition and its site."""
        return {self.clause[number].tokens[at].word for number, at in self.match.places} - word_list("qualifiers")

    @cached_property
    def spans(self) -> Spans:
        """One span for each phrase, widened over a side that stands before it."""
        spans: list[tuple[int, int]] = []
        for number in self.match.phrases:
            tokens = self.clause[number].tokens
            own = [at for phrase, at in self.match.places | self.match.extras if phrase == number]
            first = min(own)
            while first and tokens[first - 1].word in SIDES:
                first -= 1
            span = tokens[first].start, tokens[max(own)].end
            if not spans or span[0] >= spans[-1][1]:  # the phrases of one abbreviation share its span
                spans.append(span)
        return tuple(spans)

    def codes(self, details: NoteDetails, facts: Facts) -> Iterator[str]:
        for node in filter(None, map(node_of, self.match.term.codes)):
            said = self.context.said
            if not said & SIDES and needs_side(node):
                said |= self._side_elsewhere(details)
            if _FRACTURE in said and not said & _DISPLACEMENTS:
                said |= details.beside([_FRACTURE]) & _DISPLACEMENTS
            said = said.union(*map(implied_by, said & SIDES))
            codes = complete(node, self.context._replace(said=said))
            if "unspecified trimester" in (title_of(codes[0]) or "") and (number := trimester(facts.weeks)):
                said |= content_words(f"{('first', 'second', 'third')[number - 1]} trimester")
                codes = complete(node, self.context._replace(said=said))
            yield from codes
            # A site's pain code does not say that the pain is chronic (guideline I.C.6.b.1.b).
            if node.code in code_set("pain of a site") and _CHRONIC in said:
                yield "G89.29"

    def _side_elsewhere(self, details: NoteDetails) -> Set[str]:
        """The one side that the note gives to this site or condition, or else that its clause has.

        A note about a limb or an injury that names only one side anywhere means that one.
        """
        anchors = self.named & word_list("anatomy") or self.named - word_list("vague")
        in_clause = {word for phrase in self.clause for word in phrase.words}
        in_note = details.sides if self.match.term.codes[0][0] in "SM" else set()
        sides = details.beside(anchors) & SIDES or in_clause & SIDES or in_note
        return sides if len(sides) == 1 else set()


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
