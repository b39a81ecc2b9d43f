"""How far a cue reaches within its sentence, after Chapman's NegEx and Harkema's ConText."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from medcode_spark.text.assertions import Assertion
from medcode_spark.text.cues import Token
from medcode_spark.text.forms import ANSWER

ENDS_CLAUSE = frozenset({"contrast", "new clause"})
ENDS_ITEM = ENDS_CLAUSE | {"separator", "alternative"}
_ENDS_BACKWARD = ENDS_CLAUSE | {"cause", "stops looking back"}
_PRESUPPOSED = Assertion.NEGATED | Assertion.UNCERTAIN | Assertion.HYPOTHETICAL
LONGEST_ITEM, _LONGEST_LOOK_BACK = 8, 40


class Cue(NamedTuple):
    assertion: Assertion
    direction: str
    reach: str


class Scope(NamedTuple):
    """A stretch of text that a cue governs, and where that cue stands."""

    start: int
    end: int
    assertion: Assertion
    cue_start: int
    cue_end: int

    def governs(self, start: int, end: int) -> bool:
        """Whether it applies to a mention. A cue within the mention does not."""
        if self.end > self.cue_start:
            return self.start <= start < self.end and self.cue_start < start
        return self.start < end <= self.end


@cache
def cues_of(roles: frozenset[str]) -> tuple[Cue, ...]:
    named = (role.split() for role in sorted(roles))
    return tuple(
        Cue(Assertion[name[0].upper()], name[1], name[2])
        for name in named
        if name[1:2] in (["forward"], ["backward"], ["either"])
    )


@cache
def _ended_by(roles: frozenset[str]) -> Assertion:
    ended = Assertion(0)
    for role in roles:
        for name in role.split()[1:] if role.startswith("ends ") else ():
            ended |= Assertion[name.upper()]
    return ended


class Reach:
    """The tokens of one sentence, which ends at the offset `end`."""

    def __init__(self, tokens: list[Token], end: int) -> None:
        self._tokens, self._end = tokens, end

    def token(self, at: int) -> Token:
        return self._tokens[at] if 0 <= at < len(self._tokens) else Token(self._end, self._end, "", frozenset())

    def forward(self, at: int, cue: Cue) -> Iterator[Scope]:
        tokens, own = self._tokens, self._tokens[at]
        start: int | None = own.start
        end, depth = self._end + 1, 0
        for position in range(at + 1, len(tokens)):
            token = tokens[position]
            depth += (token.text == "(") - (token.text == ")")
            if depth < 0 or (cue.reach == "word" and position > at + 1) or depth > 2:
                end = token.start
                break
            if depth or not (token.roles or token.text in (":", "-", "|", "of")):
                continue
            if self._stops(at, position, cue):
                end = token.start
                break
            if start is not None and cue in cues_of(token.roles):  # The same kind of cue takes over from here.
                end = token.end
                break
            if start is None and not token.roles.isdisjoint(ENDS_ITEM):
                start = token.start
            elif start is not None and self._shields(at, position, cue):
                yield Scope(start, token.start, cue.assertion, own.start, own.end)
                start = None
        if start is not None:
            yield Scope(start, end, cue.assertion, own.start, own.end)

    def _shields(self, at: int, position: int, cue: Cue) -> bool:
        """Whether what follows is taken for granted, as the asthma is in "no treatment for her asthma"."""
        token, before = self._tokens[position], self._tokens[position - 1]
        is_denied_itself = cue.assertion == Assertion.NEGATED and token.text in ("known", "underlying")
        presupposes = "presupposing" in token.roles or {"for": "care", "of": "course"}.get(token.text) in before.roles
        return presupposes and cue.assertion in _PRESUPPOSED and not is_denied_itself

    def _stops(self, at: int, position: int, cue: Cue) -> bool:
        """Whether the token at `position` ends the forward reach of the cue at `at`."""
        token, is_next = self._tokens[position], position == at + 1
        roles = token.roles
        if "contrast" in roles:
            return not (token.text == "but" and self.token(position + 1).text.startswith(("not", "are")))
        if is_next:
            is_bare_history = cue.assertion == Assertion.HISTORICAL and "new clause" in roles
            return is_bare_history or (token.text == "," and cue.reach != "sentence")
        if token.text == "|" or self._turns_to_the_present(position, cue):
            return True
        if "finding" in roles and not self._tokens[position - 1].roles.isdisjoint({"separator", "alternative"}):
            return False
        if cue.assertion in _ended_by(roles) and not (cue.reach == "sentence" and cue.assertion in _PRESUPPOSED):
            return True
        if cue.reach == "sentence":
            is_condition = cue.assertion in _PRESUPPOSED and self._tokens[at].text != "risks"
            return not is_condition and self._turns_to_another_person(position)
        if "verb" in roles and cue.reach == "phrase" and cue.assertion in Assertion.NEGATED | Assertion.HISTORICAL:
            return True
        if token.text == ":":
            return not any(one.text == "following" for one in self._tokens[max(position - 3, at) : position])
        if "new clause" in roles or token.text == "-":
            return True
        if "cause" in roles:
            return cue.assertion == Assertion.HYPOTHETICAL or (
                cue.assertion != Assertion.UNCERTAIN and position > at + 2
            )
        if "separator" in roles:
            return not self._list_goes_on(position, cue)
        if "preposition" in roles or token.text.startswith(("with ", "for ")):
            starts_finding = token.text == "with" and "affirming" in self.token(position + 1).roles
            return starts_finding or (cue.reach == "phrase" and not self._alternative_ahead(position))
        return False

    def _turns_to_the_present(self, position: int, cue: Cue) -> bool:
        joiners = {Assertion.HISTORICAL: ("with", "and"), Assertion.NEGATED: ("with",)}.get(cue.assertion, ())
        return self._tokens[position].text in joiners and "present" in self.token(position + 1).roles

    def _turns_to_another_person(self, position: int) -> bool:
        token = self._tokens[position]
        if "separator" in token.roles:
            return self.token(position + 1).text in ("he", "she", "i", "we")
        return False

    def _list_goes_on(self, position: int, cue: Cue) -> bool:
        """Whether what follows the comma or "and" at `position` is one more item of the same list."""
        item = self.item(position + 1)
        if not item:
            return True
        is_comma = self._tokens[position].text == ","
        for offset, token in enumerate(item):
            if "verb" in token.roles and "observed" not in self.token(position + offset + 2).roles:
                return False
        if is_comma and "source" in self._tokens[position - 1].roles:
            return self._alternative_ahead(position)
        if "affirming" in item[0].roles:
            is_subject = item[0].text in ("he", "she", "they", "we", "i", "it", "there", "patient", "with")
            return is_comma and not is_subject and self._alternative_ahead(position)
        if cue.reach == "list" or (not is_comma and cue.assertion != Assertion.NEGATED):
            return True
        if cue.assertion == Assertion.NEGATED and any("symptom" in token.roles for token in item):
            return "symptom" in self._tokens[position - 1].roles or self._alternative_ahead(position)
        return is_comma and self._alternative_ahead(position)

    def item(self, start: int) -> list[Token]:
        item = self._tokens[start : start + LONGEST_ITEM]
        ends = (at for at, token in enumerate(item) if not token.roles.isdisjoint(ENDS_ITEM))
        return item[: next(ends, len(item))]

    def _alternative_ahead(self, position: int) -> bool:
        """Whether an "or" closes the list that goes on here, before any new clause or cue."""
        for token in self._tokens[position + 1 : position + _LONGEST_LOOK_BACK]:
            if "alternative" in token.roles:
                return True
            if cues_of(token.roles) or "verb" in token.roles or not token.roles.isdisjoint(ENDS_CLAUSE):
                break
        return False

    def backward(self, at: int, cue: Cue) -> Iterator[Scope]:
        own, last = self._tokens[at], at - 1
        # The cue may be set off from what it governs: "pneumonia, now resolved", "asthma: [ ] yes [x] no".
        while last >= max(at - LONGEST_ITEM, 0) and self._is_link(self._tokens[last], cue):
            last -= 1
        first, is_list = last + 1, False
        for position in range(last, max(last - _LONGEST_LOOK_BACK, -1), -1):
            token = self._tokens[position]
            if "onset" in token.roles and cue.assertion == Assertion.HISTORICAL and cue.reach == "list":
                return
            if self._stops_backward(position, cue):
                break
            if "separator" in token.roles or "alternative" in token.roles:
                if not self._list_goes_back(position, at, cue, is_list):
                    break
                is_list = True
            elif cue.reach != "list" and not token.roles.isdisjoint({"preposition", "presupposing"}):
                break
            first = position
            if cue.reach == "word":
                break
        if first <= last:
            yield Scope(self._tokens[first].start, own.start, cue.assertion, own.start, own.end)

    def _stops_backward(self, position: int, cue: Cue) -> bool:
        token = self._tokens[position]
        if cue.assertion == Assertion.HISTORICAL:
            if "treated" in token.roles:
                return False
            if token.text == "from":
                return "outlasting" in self.token(position - 1).roles
        elif token.text == "-" or (token.text == "with" and cue.assertion == Assertion.NEGATED):
            return True
        return token.text in (":", "(", "|") or not token.roles.isdisjoint(_ENDS_BACKWARD)

    @staticmethod
    def _is_link(token: Token, cue: Cue) -> bool:
        is_mark = not token.text[0].isalnum() and token.text != ";" and ANSWER not in token.roles
        return (
            is_mark
            or "link" in token.roles
            or ("treated" in token.roles and cue.assertion == Assertion.HISTORICAL)
            or (token.text in ("yes", "no") and "not a cue" in token.roles)
        )

    def _list_goes_back(self, position: int, at: int, cue: Cue, is_list: bool) -> bool:
        """Whether the item before the comma, "and" or "or" at `position` shares the cue at `at`."""
        if cue.assertion == Assertion.HISTORICAL:
            return False
        if self._tokens[position].text == "," and not is_list:
            return False
        before = self._tokens[max(position - LONGEST_ITEM, 0) : position]
        is_clause = any("verb" in token.roles or "new clause" in token.roles for token in before)
        has_own_verb = any(token.text in ("is", "was", "has") for token in self._tokens[position:at])
        singular = has_own_verb or self._tokens[at].text.startswith(("is ", "was "))
        return not is_clause and (not singular or "alternative" in self._tokens[position].roles)
