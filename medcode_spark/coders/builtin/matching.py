"""Finds the terms that a clause names, whatever the order of their words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from medcode_spark.coders.builtin.lexicon import normal_form, singular, word_list, written_list
from medcode_spark.coders.builtin.phrases import Link, Phrase, Token
from medcode_spark.coders.builtin.terms import Dictionary, Term
from medcode_spark.guidelines.tables import code_set
from medcode_spark.text.assertions import Assertion

Place = tuple[int, int]
"""The number of a phrase in its clause, and of a token in that phrase."""

_IMPLIED, _OPTIONAL, _QUALIFIER_WEIGHT, _EACH_WORD = 0.8, 0.5, 0.6, 0.3
_SKIPPED_WORD, _CROSSED_PHRASE = 0.7, 0.5
_MOST_SKIPPED, _MOST_PHRASES_APART = 4, 5
_SEPARATING = Assertion.NEGATED | Assertion.HYPOTHETICAL | Assertion.FAMILY | Assertion.OTHER_PERSON
_ADJECTIVE_ENDINGS = ("ic", "al", "ous", "ive", "ar", "ed", "ory", "ent", "ing")
_ADVERSE, _STATUS, _DISEASE = map(normal_form, ("adverse", "status", "disease"))
_JOINING = (Link.WITH, Link.CAUSE, Link.EFFECT)


@dataclass(frozen=True, repr=False, eq=False)
class Match:
    term: Term
    places: frozenset[Place]
    """The tokens that give the term's words."""
    extras: frozenset[Place]
    """The tokens beside them that give its optional words."""
    score: float
    is_loose: bool
    """A book's term whose words are scattered or stretched. That is a fair reading of a list, but not of prose."""

    @cached_property
    def phrases(self) -> list[int]:
        return sorted({number for number, _ in self.places})


class ClauseMatcher:
    def __init__(self, dictionary: Dictionary, clause: Sequence[Phrase], ambient: Mapping[str, float]) -> None:
        """`ambient` has the words that the whole note says, such as `newborn`, with what each adds to a match."""
        self._dictionary, self._clause, self._ambient = dictionary, clause, ambient
        self._places: dict[str, list[Place]] = defaultdict(list)
        for number, phrase in enumerate(clause):
            unwritten = _unwritten_words(clause, number)
            for at, token in enumerate(phrase.tokens):
                for word in {token.word, *token.implied, *unwritten}:
                    self._places[word].append((number, at))

    def matches(self) -> list[Match]:
        """Each phrase is read alone first. A term may then join phrases, as in `pneumonia, viral`."""
        terms = self._dictionary.within(self._places.keys() | self._ambient.keys())
        found = sorted((match for term in terms for match in self._placements(term)), key=_best_first)
        # "Dog bite of the hand" names a cause and an injury with the same word.
        causes = [match for match in found if match.term.codes[0] in code_set("external causes")]
        conditions = [match for match in found if match.term.codes[0] not in code_set("external causes")]
        chosen = self._choose(conditions)
        # A drug has an adverse effect only where the clause says what the effect is.
        is_said = any(token.word == _ADVERSE for phrase in self._clause for token in phrase.tokens)
        if not is_said and all(_ADVERSE in match.term.words for match in chosen):
            chosen = []
        return sorted([*chosen, *self._choose(causes)], key=lambda match: min(match.places))

    def _choose(self, found: Sequence[Match]) -> list[Match]:
        chosen: list[Match] = []
        for match in found:
            if len(match.phrases) == 1 and self._is_new(match, chosen):
                chosen.append(match)
        for match in found:
            if len(match.phrases) > 1 and self._may_join(match, chosen):
                chosen = [*(other for other in chosen if not self._is_replaced(other, match)), match]
        return chosen

    def token(self, place: Place) -> Token:
        return self._clause[place[0]].tokens[place[1]]

    def _placements(self, term: Term) -> Iterator[Match]:
        words = sorted(word for word in term.words if word in self._places)
        anchors = {place for word in words for place in self._places[word]}
        placed = {tuple(self._nearest(word, anchor) for word in words) for anchor in anchors}
        for places in sorted(placed):
            if match := self._scored(term, dict(zip(words, places, strict=True))):
                yield match

    def _nearest(self, word: str, anchor: Place) -> Place:
        def distance(place: Place) -> tuple[int, bool, bool, int]:
            # Of two phrases as near, the earlier is the one that a later phrase describes.
            return (
                abs(place[0] - anchor[0]),
                place[0] > anchor[0],
                self.token(place).word != word,
                abs(place[1] - anchor[1]),
            )

        places = self._places[word]
        return places[0] if len(places) == 1 else min(places, key=distance)

    def _scored(self, term: Term, placed: Mapping[str, Place]) -> Match | None:
        places = frozenset(placed.values())
        numbers = sorted({number for number, _ in places})
        if numbers[-1] - numbers[0] > _MOST_PHRASES_APART or not self._agree(numbers):
            return None
        is_unsaid = _STATUS in placed and self.token(placed[_STATUS]).word != _STATUS
        if is_unsaid and term.codes[0] not in code_set("told by the past"):  # as for status epilepticus
            return None
        extras, skipped = set(), 0.0
        for number in numbers:
            own = [at for phrase, at in places if phrase == number]
            for at, token in enumerate(self._clause[number].tokens):
                if at in own:
                    continue
                if token.word in term.optional or (token.word in term.words and min(own) < at < max(own)):
                    extras.add((number, at))
                elif min(own) < at < max(own):
                    skipped += 0.1 if token.word in word_list("qualifiers") else 1
        if skipped > _MOST_SKIPPED or not self._names_a_condition(term, places, places | extras):
            return None
        score = _OPTIONAL * sum(self._weight(place) for place in extras if self.token(place).word in term.optional)
        for place in places:
            score += self._weight(place) * (1 if self.token(place).word in term.words else _IMPLIED)
        score += _EACH_WORD * len(placed) + sum(self._ambient[word] for word in term.words - placed.keys())
        score -= term.penalty + _SKIPPED_WORD * skipped + _CROSSED_PHRASE * (numbers[-1] - numbers[0])
        is_loose = term.penalty >= 0 and (
            term.penalty >= 1 or skipped >= 1 or len(numbers) > 1 or len(placed) < len(term.words)
        )
        return Match(term, places, frozenset(extras), score, is_loose)

    def _weight(self, place: Place) -> float:
        word = self.token(place).word
        return _QUALIFIER_WEIGHT if word in word_list("slight") else self._dictionary.weight(word)

    def _agree(self, numbers: Sequence[int]) -> bool:
        """A denied phrase does not describe an affirmed one."""
        phrases = [self._clause[number] for number in numbers]
        return len({(phrase.assertion & _SEPARATING, phrase.is_lacking) for phrase in phrases}) == 1

    def _names_a_condition(self, term: Term, places: Set[Place], covered: Set[Place]) -> bool:
        """Not if its words only describe something else, as in `diabetic diet` or `pain medication`."""
        number, last = max(places)
        tokens = self._clause[number].tokens
        following = tokens[last + 1] if last + 1 < len(tokens) and (number, last + 1) not in covered else None
        adjoins = following is not None and following.start - tokens[last].end <= 1
        if following and adjoins and following.word in word_list("not the condition"):
            return False
        if _ADVERSE in term.words and all(token.word != _ADVERSE for token in tokens):
            others = {token.word for at, token in enumerate(tokens) if (number, at) not in covered}
            return others <= word_list("about a drug")
        if len(places) > 1:
            return True
        token = tokens[last]
        if token.written in written_list("never alone") and len(term.words) == 1:
            return False
        if token.word not in term.words and term.codes[0][0] not in "CD":  # alone, only a tumour's name says enough
            return False
        if term.spellings and singular(token.written) not in term.spellings:
            return False
        if (
            len(term.words) > 1
            and (token.word in word_list("vague") or token.word in word_list("anatomy"))
            and term.penalty >= 0
        ):
            return False
        return not (
            adjoins and token.written.endswith(_ADJECTIVE_ENDINGS) and token.written not in written_list("nouns")
        )

    def _is_new(self, match: Match, chosen: Sequence[Match]) -> bool:
        """It must bring words of its own, and share none but sites and qualifiers with a better match."""
        taken = {place for other in chosen for place in other.places | other.extras}
        own = {self.token(place).word for place in match.places - taken}
        if not own - word_list("qualifiers"):
            return False
        return match.places.isdisjoint(taken) or bool(own - word_list("vague") - word_list("anatomy"))

    def _may_join(self, match: Match, chosen: Sequence[Match]) -> bool:
        if any(match.places <= other.places | other.extras for other in chosen):
            return False
        touched = [other for other in chosen if not match.places.isdisjoint(other.places)]
        free = match.places.difference(*(other.places for other in touched))
        # The side is read when the code is completed, and must not come from another condition's phrase.
        if any(self.token(place).word in word_list("sides") for place in free) and self._describes(free, match, chosen):
            return False
        if any(self._clause[n].link in _JOINING for n in range(match.phrases[0] + 1, match.phrases[-1] + 1)):
            # One term for two conditions must take in both, and not a stray word of either.
            whole = all(self._takes_in(match, other) for other in touched if len(other.phrases) == 1)
            rivals = [other for other in touched if len(other.phrases) > 1]
            is_new = not any(set(match.phrases) <= set(other.phrases) for other in rivals)
            return whole and is_new and (bool(free) or len(touched) > 1)
        taken = {place for other in chosen for place in other.places | other.extras}
        numbers = {number for number, _ in free}
        # A term may take part of another's words only in a list, as in "fractures of the tibia and fibula".
        in_list = any(phrase.link == Link.AND for phrase in self._clause[match.phrases[0] + 1 :])
        if not in_list and not all(self._takes_in(match, other) for other in touched):
            return False
        return bool(free - taken) and all(self._is_bare(number, match, chosen) for number in numbers)

    def _describes(self, free: Set[Place], match: Match, chosen: Sequence[Match]) -> bool:
        """Whether any of these tokens stands in the phrase of a condition that the match does not take in."""
        numbers = {number for number, _ in free}
        return any(not numbers.isdisjoint(other.phrases) and not other.places <= match.places for other in chosen)

    def _takes_in(self, match: Match, other: Match) -> bool:
        left_out = {self.token(place).word for place in other.places - match.places - match.extras}
        shared = {self.token(place).word for place in other.places & match.places}
        kinds = word_list("qualifiers") | word_list("anatomy")
        is_partner = other.phrases[0] > match.phrases[0] and other.term.codes[0][0] != "C"
        is_partner &= bool(match.term.complication) or match.term.penalty < 0
        return left_out <= word_list("qualifiers") or (
            is_partner and bool(shared - kinds) and shared - kinds != {_DISEASE}
        )

    def _is_bare(self, number: int, match: Match, chosen: Sequence[Match]) -> bool:
        """The phrase names no condition of its own, and the match explains most of it."""
        if any(other.phrases == [number] for other in chosen):
            return False
        covered, tokens = match.places | match.extras, self._clause[number].tokens
        others = [token.word for at, token in enumerate(tokens) if (number, at) not in covered]
        return sum(word not in word_list("qualifiers") for word in others) <= max(len(tokens) // 3, not chosen)

    def _is_replaced(self, other: Match, match: Match) -> bool:
        """The parts of a combination stay, as does the certain part of a doubtful one: the guidelines choose."""
        between = self._clause[match.phrases[0] + 1 : match.phrases[-1] + 1]
        doubtful = {Assertion.UNCERTAIN in self._clause[number].assertion for number in match.phrases}
        if len(doubtful) > 1 or any(phrase.link in _JOINING for phrase in between):
            return False
        return other.places <= match.places | match.extras


def _best_first(match: Match) -> tuple[float, tuple[str, ...], Place]:
    return -round(match.score, 3), match.term.codes, min(match.places)


def _unwritten_words(clause: Sequence[Phrase], number: int) -> Iterator[str]:
    """What the books spell out, and a note says by where the phrase stands."""
    phrase = clause[number]
    if Assertion.HISTORICAL in phrase.assertion:
        yield _STATUS
    if phrase.link == Link.CAUSE or any(later.link == Link.EFFECT for later in clause[number + 1 : number + 2]):
        yield _ADVERSE
