"""The cues of a sentence, and the stretch of text that each one governs."""

import re
from collections.abc import Iterator
from functools import cache

from medcode_spark.text.assertions import Assertion
from medcode_spark.text.cues import Token, tokenize, watchwords, words_of
from medcode_spark.text.forms import may_be_form, read_form
from medcode_spark.text.reach import ENDS_CLAUSE, ENDS_ITEM, LONGEST_ITEM, Cue, Reach, Scope, cues_of

_PEOPLE = {"relative": Assertion.FAMILY, "other person": Assertion.OTHER_PERSON}
_ENDS_PHRASE = ENDS_CLAUSE | {"separator", "preposition", "presupposing"}
_PROCEDURE = re.compile(r"(?:tomy|stomy|scopy|plasty|graphy|gram|surgery|repair|replacement|biopsy|ablation|cabg)$")


def find_scopes(text: str, start: int, end: int) -> list[Scope]:
    """The scopes within one sentence."""
    sentence = text[start:end]
    words = words_of(sentence)
    if _watchwords().isdisjoint(words) and not may_be_form(sentence, words):  # Most sentences have no cue.
        return []
    return list(_Sentence(read_form(text, tokenize(text, start, end)), end).scopes())


@cache
def _watchwords() -> frozenset[str]:
    return watchwords(
        lambda role: bool(cues_of(frozenset({role}))) or role in (*_PEOPLE, "weighed", "result", "year", "referring")
    )


class _Sentence:
    def __init__(self, tokens: list[Token], end: int) -> None:
        self._tokens, self._reach = tokens, Reach(tokens, end)

    def scopes(self) -> Iterator[Scope]:
        for at, token in enumerate(self._tokens):
            if not token.roles or (token.text == "without" and self._follows_inability(at)):
                continue
            for cue in cues_of(token.roles) or self._person(at) or self._cue_by_place(at):
                if cue.direction == "backward" or (cue.direction == "either" and self._ends_phrase(at)):
                    yield from self._reach.backward(at, cue)
                else:
                    yield from self._reach.forward(at, cue)

    def _ends_phrase(self, at: int) -> bool:
        following = self._reach.token(at + 1)
        if following.text == ":" or "cause" in following.roles or self._reach.token(at).text in ("vs", "versus"):
            return False
        if following.text == "|":  # In a table, a cue that has a cell before it is about that cell.
            return at > 1 or (at == 1 and self._tokens[0].text != "|")
        return following.text in ("", ".", ")", "-", "(", "!") or not following.roles.isdisjoint(_ENDS_PHRASE)

    def _follows_inability(self, at: int) -> bool:
        for token in reversed(self._tokens[max(at - LONGEST_ITEM, 0) : at]):
            if not token.roles.isdisjoint({"inability", *ENDS_ITEM}):
                return "inability" in token.roles
        return False

    def _cue_by_place(self, at: int) -> tuple[Cue, ...]:
        """Words that are cues only beside certain others."""
        roles = self._tokens[at].roles
        if "weighed" in roles and at == 0:
            return (Cue(Assertion.UNCERTAIN, "forward", "list"),)
        if "result" in roles and self._ends_phrase(at):
            return (Cue(Assertion.NEGATED, "backward", "phrase"),)
        if "year" in roles and "treated" in self._reach.token(at - 1).roles:
            return (Cue(Assertion.HISTORICAL, "backward", "list"),)
        if "referring" in roles and any(_PROCEDURE.search(token.text) for token in self._reach.item(at + 1)):
            return (Cue(Assertion.HYPOTHETICAL, "forward", "phrase"),)
        return ()

    def _person(self, at: int) -> tuple[Cue, ...]:
        """A person is a cue where the finding is theirs, and not where they bring the patient or tell the story."""
        assertion = next((_PEOPLE[role] for role in self._tokens[at].roles if role in _PEOPLE), None)
        if assertion is None:
            return ()
        before, after = self._beside_person(at, -1), self._beside_person(at, 1)
        if before.text in ("in", "en") or (before.text in "(-:" and before.text and after.text in ("", ")", ".")):
            return (Cue(assertion, "backward", "list"),)
        is_company = "accompanied" in before.roles or before.text.split()[0:1] in (["with"], ["by"], ["to"], ["from"])
        if after.text == "who" or ("having" in after.roles and not is_company):
            return (Cue(assertion, "forward", "sentence"),)
        return ()

    def _beside_person(self, at: int, step: int) -> Token:
        for distance in range(1, LONGEST_ITEM):
            token = self._reach.token(at + step * distance)
            is_aside = token.text == "(" or (
                token.text == ")" and self._reach.token(at + distance - 1).text.endswith("0")
            )
            is_joiner = step > 0 and (is_aside or token.text in (",", "and"))
            if not is_joiner and token.roles.isdisjoint({"about a person", *_PEOPLE}):
                break
        return token
