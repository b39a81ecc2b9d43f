"""The answers, signs and tick boxes of a form: "Asthma: No", "(-) fever", "[ ] cough" and "?pneumonia"."""

from itertools import pairwise

from medcode_spark.text import patterns
from medcode_spark.text.cues import Token

ANSWER = "answer"
_NO_AFTER = frozenset({"negated backward list", "contrast", ANSWER})
_NO_BEFORE = frozenset({"negated forward list", "contrast"})
_YES = frozenset({"contrast", ANSWER})
_UNTICKED, _TICKED = {"(-)", "[-]", "[]", "()", "☐", "□"}, {"(+)", "[+]", "[x]", "(x)", "[✓]", "☑", "☒", "✓"}
_MARKS = _UNTICKED | _TICKED
_BEFORE_ANSWER, _AFTER_ANSWER = {":", "-", "?", "=", "|", "."}, {",", ";", ".", "|", ")", "(", "-", "/"}
_LONGEST_LABEL = 5
_SIGNS = ("?", "☐", "□", "[", "(-", "( ", "()", " -", " \u2013", " \u2014")


def may_be_form(sentence: str, words: list[str]) -> bool:
    """A quick test, which is true wherever `read_form` would find a denial or a doubt."""
    return not patterns.phrases("lines", "no").isdisjoint(words) or any(sign in sentence for sign in _SIGNS)


def read_form(text: str, tokens: list[Token]) -> list[Token]:
    """The same tokens, in which answers and marks have the roles of cues."""
    no, yes = patterns.phrases("lines", "no"), patterns.phrases("lines", "yes")
    words = [token.text.replace(" ", "") if token.text[0] in "([" else token.text for token in tokens]
    tokens, marks_follow = list(tokens), not _MARKS.isdisjoint(words) and _marks_follow(words)
    for at, word in enumerate(words):
        roles = None
        if word in _MARKS:
            if _is_choice(tokens, words, at + 1):
                continue
            roles = _YES if word in _TICKED else _NO_AFTER if marks_follow else _NO_BEFORE
        elif at > 1 and words[at - 1] in _MARKS and _is_choice(tokens, words, at):
            roles = _NO_AFTER if words[at - 1] in _TICKED and word in no else frozenset({"not a cue"})
        elif (word in no or word in yes) and _is_answer(text, tokens, at):
            roles = _NO_AFTER if word in no else _YES
        elif word == "?":
            roles = _question_mark(text, tokens, at)
        elif word in "+-" and _is_sign(text, tokens[at]):
            roles = _YES if word == "+" else _NO_BEFORE
        if roles is not None:
            tokens[at] = tokens[at]._replace(roles=roles)
    return tokens


def _marks_follow(words: list[str]) -> bool:
    """Whether marks stand after what they mark, as in "fever (-), cough (+)"."""
    last = max((at for at, word in enumerate(words) if word in _MARKS), default=0)
    return last > 0 and (last + 1 == len(words) or words[last + 1] in ",;.")


def _is_choice(tokens: list[Token], words: list[str], at: int) -> bool:
    """Whether this is one of the boxes in "[ ] Yes [x] No"."""
    if not (1 < at < len(tokens) and words[at] in ("yes", "no")):
        return False
    other = "no" if words[at] == "yes" else "yes"
    return other in (words[at - 2], *words[at + 2 : at + 3]) or at + 1 == len(tokens)


def _is_answer(text: str, tokens: list[Token], at: int) -> bool:
    if at == 0:
        return False
    token, before, following = tokens[at], tokens[at - 1], tokens[at + 1 : at + 2 + _LONGEST_LABEL]
    is_set_off = before.text in _BEFORE_ANSWER or text[before.end : token.start] not in (" ", "", "-", "\n", " \n")
    if not is_set_off and (
        token.text not in ("yes", "no") or not before.text[0].isalnum() or before.roles - {"symptom"}
    ):
        return False
    if not following or following[0].text in _AFTER_ANSWER:
        return len(token.text) > 1 or not following or following[0].text != "/"
    if text[token.end : following[0].start] not in (" ", "-", "\n", " \n") and not text[following[0].start].islower():
        return True
    # On one line, the next question follows at once: "Asthma: No Anemia: Yes".
    answers = patterns.phrases("lines", "no") | patterns.phrases("lines", "yes")
    for mark, answer in pairwise(following[1:]):
        if mark.text in _BEFORE_ANSWER:
            return is_set_off and mark.text == before.text and answer.text in answers and not _is_prose(text, following)
    return False


def _is_prose(text: str, following: list[Token]) -> bool:
    """Whether a small word is followed by a new label, as in "Lungs: no wheezes Heart: no murmur"."""
    return text[following[0].start].islower() and text[following[1].start].isupper()


def _question_mark(text: str, tokens: list[Token], at: int) -> frozenset[str] | None:
    following = tokens[at + 1].text if at + 1 < len(tokens) else ""
    if following in patterns.phrases("lines", "no") | patterns.phrases("lines", "yes") | _MARKS:
        return None
    follows_word = text[tokens[at].start - 1 : tokens[at].start].isalnum()
    is_before = following[:1].isalnum() and not follows_word
    return frozenset({"uncertain forward phrase" if is_before else "uncertain backward phrase"})


def _is_sign(text: str, token: Token) -> bool:
    """Whether a plus or a minus is written on to a word, as in "+cough, -fever"."""
    return text[token.end : token.end + 1].isalpha() and text[max(token.start - 2, 0) : token.start] in (
        ", ",
        ": ",
        "; ",
    )
