"""Turns the code books into terms: the Index with its tables, the tabular list, and our own everyday names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from medcode_spark.coders.builtin.lexicon import (
    WORD,
    content_words,
    data_lines,
    normal_form,
    singular,
    word_list,
    written_list,
)
from medcode_spark.coders.builtin.terms import Term
from medcode_spark.coders.builtin.wording import read_wording
from medcode_spark.codes.code_tree import CodeNode, categories, node_of
from medcode_spark.codes.index import IndexEntry, read_index, read_table
from medcode_spark.codes.reference import Book, BookFile
from medcode_spark.guidelines.tables import code_set

# What a note must say for each column of the two tables.
_BEHAVIOURS = ("malignant", "metastasis", "in situ", "benign", "uncertain behavior", "")
_DRUG_EFFECTS = (
    "poisoning",
    "poisoning intentional",
    "poisoning assault",
    "poisoning undetermined",
    "adverse",
    "underdosing",
)
_COLUMN_NAMED = ("malignant", "secondary", "in situ", "benign", "uncertain", "unspecified behavior")
# The guidelines turn a past or a relative's condition into its history code, so these entries are not needed.
_HISTORY = re.compile(r"(?:personal |family )?history", re.IGNORECASE)
_TRAUMATIC, _DISORDER = content_words("traumatic"), content_words("disorder syndrome")
_LINK = re.compile(r"with\b(?! or)", re.IGNORECASE)
_OWN, _TITLE, _INCLUSION, _SEE, _RESIDUAL, _EITHER = -1.0, 0.4, 0.3, 0.1, 1.5, 1.0
_MOST_READINGS, _MOST_HOPS, _MOST_WORDS = 12, 2, 8
# `See Fracture` would repeat thousands of subterms under a rare word, and synonyms serve for the common ones.
_LARGEST_GRAFT = 100


class _Path(NamedTuple):
    """The words on the way from a main term down to an entry."""

    readings: tuple[frozenset[str], ...] = (frozenset(),)
    optional: frozenset[str] = frozenset()
    penalty: float = 0
    before_with: frozenset[str] | None = None
    titles: str = ""

    def then(self, title: str) -> "_Path":
        step = read_wording(title)
        readings = tuple(dict.fromkeys(old | new for old in self.readings for new in step.readings))[:_MOST_READINGS]
        before_with = self.before_with
        if before_with is None and _LINK.match(title):
            before_with = frozenset().union(*self.readings)
        penalty = self.penalty + (_RESIDUAL if step.residual else 0.01)
        return _Path(readings, self.optional | step.optional, penalty, before_with, f"{self.titles} {title}")


def all_terms(books: Mapping[Book, BookFile]) -> Iterator[Term]:
    own = list(_own_terms())
    yield from own
    taken = {term.words for term in own}
    for term in (*_tabular_terms(), *_index_terms(books)):
        if term.words not in taken and _is_usable(term):
            yield term
            # A coder reads `Pain, joint, knee` in "knee pain".
            if unsaid := _often_unsaid(term):
                short = Term(
                    term.words - unsaid, term.optional | unsaid, term.codes, term.penalty + 1, term.complication
                )
                if short.words not in taken and _is_usable(short):
                    yield short


def _often_unsaid(term: Term) -> frozenset[str]:
    words = word_list("often unsaid") | (_TRAUMATIC if term.codes[0][0] == "S" else set())
    # "Bipolar" names a disorder, but "eye" does not.
    return term.words & (words | _DISORDER if term.words.isdisjoint(word_list("anatomy")) else words)


def _is_usable(term: Term) -> bool:
    # A disease's own title, such as "Cystic fibrosis", may be made of words that are vague apart.
    is_name = term.penalty >= _INCLUSION and term.codes[0] < "O" and len(term.words - word_list("qualifiers")) > 1
    is_vague = term.words <= word_list("vague") and not (is_name and term.penalty < _EITHER)
    if len(term.words) == 1 and (term.codes[0][0] in "VWXYZ" or max(map(len, term.spellings), default=0) < 4):
        return False
    return (
        len(term.words) <= _MOST_WORDS
        and not is_vague
        and not term.words <= _sites_and_qualifiers()
        and bool(node_of(term.codes[0]))
        and term.codes[0] not in code_set("not from the books")
    )


@cache
def _sites_and_qualifiers() -> frozenset[str]:
    return word_list("anatomy") | word_list("qualifiers")


def _spellings(words: frozenset[str], title: str) -> frozenset[str]:
    written = WORD.findall(title.lower()) if len(words) == 1 else ()
    return frozenset(singular(word) for word in written if normal_form(word) in words) - written_list("never alone")


def _own_terms() -> Iterator[Term]:
    for line in data_lines("terms.txt"):
        codes, _, names = line.partition(":")
        for wording in map(read_wording, names.split(";")):
            yield from (Term(words, wording.optional, tuple(codes.split()), _OWN) for words in wording.readings)


def _tabular_terms() -> Iterator[Term]:
    for node in (node for category in categories() for node in category.walk()):
        if "classified elsewhere" in node.title or _HISTORY.match(node.title) or _differs_by_side(node):
            continue
        # Between a heading and its children with the same words, the heading leaves the choice to the text.
        depth = len(node.code) / 100 + _RESIDUAL / 2 * node.is_residual
        for name, penalty in ((node.title, _TITLE), *((name, _INCLUSION) for name in node.inclusion_terms)):
            for either in (False, True) if " and " in name else (False,):
                wording = read_wording(name, and_means_or=either)
                total = penalty + depth + _RESIDUAL * wording.residual + _EITHER * either
                yield from (
                    Term(words, wording.optional, (node.code,), total, spellings=_spellings(words, name))
                    for words in wording.readings
                )


def _differs_by_side(node: CodeNode) -> bool:
    """The side is read when a code is completed, so the parent's title serves."""
    own, general = (content_words(one.title) for one in (node, node.parent or node))
    return bool(own - general) and own - general <= word_list("sides")


def _index_terms(books: Mapping[Book, BookFile]) -> Iterator[Term]:
    neoplasms = [column[0] for column in read_table(books[Book.NEOPLASMS])] if Book.NEOPLASMS in books else []
    for behaviour, column in zip(_BEHAVIOURS, neoplasms, strict=False):
        yield from _Index([column]).terms(_Path().then(behaviour))
    if Book.DRUGS in books:
        for effect, drugs in zip(_DRUG_EFFECTS, read_table(books[Book.DRUGS]), strict=True):
            yield from _Index(drugs).terms(_Path().then(effect))
    for book in (Book.INDEX, Book.EXTERNAL_CAUSES):
        if book in books:
            entries = [entry for entry in read_index(books[book]) if not _HISTORY.match(entry.title)]
            yield from _Index(entries, neoplasms).terms(_Path())


class _Index:
    def __init__(self, main_terms: Sequence[IndexEntry], neoplasms: Sequence[IndexEntry] = ()) -> None:
        self._main_terms, self._neoplasms = main_terms, neoplasms
        self._by_word: dict[str, list[IndexEntry]] = defaultdict(list)
        for entry in main_terms:
            for word in sorted(content_words(entry.title.partition("(")[0])):
                self._by_word[word].append(entry)
        self._target = cache(self._follow)

    def terms(self, start: _Path) -> Iterator[Term]:
        for entry in self._main_terms:
            yield from self._below(entry, start.then(entry.title), 0)

    def _below(self, entry: IndexEntry, path: _Path, hops: int) -> Iterator[Term]:
        """The terms of an entry and its subterms. After `see`, the subterms of the entry that it names count too."""
        if min(map(len, path.readings)) > _MOST_WORDS:
            return
        if entry.code:
            codes = (entry.code, entry.manifestation) if entry.manifestation else (entry.code,)
            for words in path.readings:
                complication = frozenset() if path.before_with is None else words - path.before_with
                yield Term(words, path.optional, codes, path.penalty, complication, _spellings(words, path.titles))
        elif entry.see and hops < _MOST_HOPS and (target := self._target(entry.see)):
            if _size(target) * len(path.readings) > _LARGEST_GRAFT:
                target = target._replace(subterms=())
            yield from self._below(target, path._replace(penalty=path.penalty + _SEE), hops + 1)
        for subterm in entry.subterms:
            longer = path.then(subterm.title)
            # A subterm that adds no word cannot be told from its parent, as `specified NEC` or `in (due to)` cannot.
            is_silent = entry.code and longer.readings == path.readings
            if not (is_silent and (not subterm.subterms or (subterm.code and "(" in subterm.title))):
                yield from self._below(subterm, longer, hops)

    def _follow(self, see: str) -> IndexEntry | None:
        text = " ".join(see.lower().split())
        if text == "condition":  # the entry is only a site or an adjective
            return None
        if text.startswith("neoplasm") and self._neoplasms:
            column = next((at for at, name in enumerate(_COLUMN_NAMED) if name in text), -1)
            site = content_words(re.sub("|".join(["neoplasm", "by site", "behavior", *_COLUMN_NAMED]), "", text))
            # With no site, the table's own terms serve, since each kind of tumour implies its behaviour.
            return _descend(self._neoplasms[column], site, False)[0] if site else None
        residual, first = "specified" in text, content_words(text.partition(",")[0])
        words = content_words(re.sub(r"\bby (?:site|type|region)", "", text)) - word_list("book words")
        found = [
            (len(left), -len(reading), number, target)
            for number, entry in enumerate(entry for word in sorted(first) for entry in self._by_word[word])
            for reading in read_wording(entry.title).readings
            if reading and reading <= words
            for target, left in [_descend(entry, words - reading - read_wording(entry.title).optional, residual)]
        ]
        return min(found)[3] if found and min(found)[0] == 0 else None


def _size(entry: IndexEntry) -> int:
    return 1 + sum(map(_size, entry.subterms))


def _descend(entry: IndexEntry, words: frozenset[str], residual: bool) -> tuple[IndexEntry, frozenset[str]]:
    """The subterm that uses up most of these words, and the words that are left."""
    best = entry, words
    for subterm in entry.subterms if words or residual else ():
        wording = read_wording(subterm.title)
        for reading in (reading for reading in wording.readings if reading <= words):
            wanted = residual and wording.residual
            if reading or wanted or words:
                found, left = _descend(subterm, words - reading - wording.optional, residual and not wanted)
                if len(left) < len(best[1]) or (wanted and best[0] is entry and left == best[1]):
                    best = found, left
    return best
