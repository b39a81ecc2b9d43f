"""Forms under which related words meet. The rules suit the Latin and Greek stock that medicine has in most
European languages. In any other, a word simply stays as it is."""

import re
from functools import lru_cache

_ENDING = re.compile(r"(?<=...)(?:[aeo]?s|[aeo])$")
_SOUNDS = [
    (re.compile(pattern), sound)
    for pattern, sound in (
        (r"ph", "f"),
        (r"y", "i"),
        (r"ch|k|qu", "c"),
        (r"h", ""),
        (r"[ao]e", "e"),
        (r"^es(?=[cpft])", "s"),
        (r"^p(?=[ns])", ""),
        (r"[tz](?=i[oa])", "c"),
        (r"nm", "m"),
        (r"(.)\1", r"\1"),
        (r"(?<=...)(?:ical|ic|al|eal|ous?|os|um|u|ia|i|e)$", ""),
    )
]


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """Without the endings of number and gender."""
    return _ENDING.sub("", word) if len(word) > 3 else word


def sound(word_stem: str) -> str:
    """A spelling that cognates share, such as `esofagitis` and `oesophagitis`."""
    for pattern, replacement in _SOUNDS:
        word_stem = pattern.sub(replacement, word_stem)
    return word_stem


def shape(written: str) -> str:
    if written.isdigit():
        return "number"
    if not written.isalpha() and any(map(str.isdigit, written)):
        return "mixed"
    return "upper" if written.isupper() else "title" if written[0].isupper() else "lower"
