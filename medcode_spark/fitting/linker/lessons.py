"""Builds the reader, and the experience that any part of the training cases gives it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from medcode_spark.codes.catalogue import Entry, catalogue
from medcode_spark.errors import MedcodeError
from medcode_spark.fitting.corpus import Corpus
from medcode_spark.fitting.linker.code_facts import CodeFacts
from medcode_spark.fitting.linker.meanings import relate_meanings
from medcode_spark.fitting.linker.phrases import mention_phrases, mined_phrases, rarity_of
from medcode_spark.fitting.linker.titles import title_terms
from medcode_spark.fitting.linker.translations import learn_translations
from medcode_spark.fitting.settings import LinkerSettings
from medcode_spark.fitting.words import Words
from medcode_spark.linking.lexicon import Lexicon, Relations
from medcode_spark.linking.reader import Experience, Reader, Table
from medcode_spark.linking.search import WHOLE
from medcode_spark.linking.tagger import BEGINS, ENDS, HEADS, INSIDE, WordFeatures
from medcode_spark.linking.terms import Origin, Terms
from medcode_spark.progress import log
from medcode_spark.records import Code

_LEAST_CASES_FOR_A_TAGGER = 20
_PART = 0.55


class Lessons:
    def __init__(self, corpus: Corpus, settings: LinkerSettings) -> None:
        self.corpus, self.settings, self.words = corpus, settings, Words.of(corpus, settings)
        self.notes: list[str] = []
        self.entries = _entries(corpus)
        self.gold = [case.codes | {mention.code for mention in case.mentions} for case in corpus.cases]
        self.labels = sorted(set(self.entries).union(*self.gold))
        self.numbers = {code: number for number, code in enumerate(self.labels)}
        self.annotated = np.array([bool(case.mentions) for case in corpus.cases], bool)
        self.truth = _incidence([[self.numbers[code] for code in codes] for codes in self.gold], len(self.labels))
        self._facts = CodeFacts(self.labels, self.entries)

        titles, title_spellings = title_terms(self.labels, self.entries)
        self._phrases = mention_phrases(corpus.cases, self.words, self.numbers)
        self._phrases += mined_phrases(corpus.cases, self.words, self.numbers, ~self.annotated, settings.min_patients)
        self.system_of = np.array([corpus.systems.index(code.system) for code in self.labels], int)
        terms, stems = Terms.of(
            [*(phrase.term for phrase in self._phrases), *titles], self.system_of, self._facts.family
        )
        in_titles = np.array([word in title_spellings for word in stems], bool)
        meanings = self._meanings(stems, title_spellings, in_titles)
        features = WordFeatures(sorted(self.words.forms), self.words.clusters)
        self.reader = Reader(
            len(corpus.systems), terms, Lexicon(stems, in_titles, meanings), features, rarity_of(self.words.shares)
        )
        self._titles = {term.label: list(term.weights) for term in titles if term.origin == Origin.TITLE}
        self._teachers = _incidence([phrase.cases for phrase in self._phrases], len(corpus.cases))
        self._extents = self._teachers.copy()
        self._extents.data = np.array([extent for phrase in self._phrases for extent in phrase.extents], np.float32)
        self._sightings = self._sight_terms()
        self._tagging = self._tagging_examples()

    def title(self, code: Code) -> str | None:
        return self.entries[code].title if code in self.entries else self.corpus.title(code)

    def experience(self, chosen: np.ndarray) -> Experience:
        """From the `chosen` cases alone."""
        terms, weights = self.reader.terms, chosen.astype(np.float32)
        label_facts = self._facts.given(weights @ self.truth, int(chosen.sum()))
        support, extent = np.zeros((2, len(terms.label)), np.float32)
        support[: len(self._phrases)], extent[: len(self._phrases)] = self._teachers @ weights, self._extents @ weights
        least = np.select(
            [terms.origin == Origin.MENTION, terms.origin == Origin.MINED], [1, self.settings.min_patients]
        )
        appeal = terms.mass**0.35 * label_facts["usual_form"][terms.label] * (support >= least)
        facts: Table = {"support": support, "usual_extent": extent / np.maximum(support, 1)}
        for name, (sighted, right) in self._sightings.items():
            times, hits = weights @ sighted, weights @ right
            facts |= {f"{name}_times": times, f"{name}_precision": np.where(times > 0, (hits + 0.3) / (times + 1), -1)}
            if name == "whole":
                facts["precision"] = (hits + 1) / (times + 1)
        appeal *= facts["precision"] ** 0.3 * np.maximum(support, 1) ** 0.1
        facts["share_of_code"] = support / np.maximum(weights @ self.truth, 1)[terms.label]
        facts = {name: column.astype(np.float32) for name, column in facts.items()}
        tagger = self._tagger(chosen & self.annotated)
        return Experience(appeal.astype(np.float32), facts, label_facts, self._translations(support), tagger)

    def _meanings(self, stems: Sequence[str], title_spellings: dict[str, str], in_titles: np.ndarray) -> Relations:
        encoder, spellings = self.settings.encoder, self.words.spellings
        if not (encoder and title_spellings and spellings):
            return {}
        log.info("Relating %s words to the titles' by their meaning", f"{len(spellings):,}")
        everything = spellings | title_spellings
        try:
            return relate_meanings(encoder, spellings, [everything[word] for word in stems], in_titles)
        except MedcodeError as error:
            if encoder != LinkerSettings().encoder:
                raise
            # Many hospitals have no way out to the hub, and the linker works without it.
            self.notes.append(f"Trained without the encoder, so it finds fewer codes by their titles. {error}")
            return {}

    def _translations(self, support: np.ndarray) -> Relations:
        numbers = self.reader.lexicon.numbers
        pairs = [
            (list(term.weights), [numbers[word] for word in self._titles[term.label]])
            for (term, _, _), count in zip(self._phrases, support, strict=False)
            if count and term.origin == Origin.MENTION and term.label in self._titles
        ]
        return learn_translations(pairs, self.reader.lexicon)

    def _sight_terms(self) -> dict[str, tuple[csr_array, csr_array]]:
        """(cases, terms): where each term was seen, and where its code was then right.

        A term is seen `whole` or in `part` within a sentence, or else `scattered` over the passage.
        """
        terms, lexicon = self.reader.terms, self.reader.lexicon
        rows, slots = np.nonzero(terms.shares)
        shares = csr_array(
            (terms.shares[rows, slots], (terms.words[rows, slots], rows)), (len(lexicon.stems), len(terms.label))
        )
        seen: dict[str, list[np.ndarray]] = {"whole": [], "part": [], "scattered": []}
        for passages in self.words.passages:
            in_sentence, in_passage = np.zeros((2, len(terms.label)), np.float32)
            for passage in passages:
                readings, strengths = (
                    lexicon.read(passage.words, {}),
                    np.zeros((len(passage.sentences), shares.shape[0]), np.float32),
                )
                sentence_of = np.repeat(passage.sentence_of, np.diff(readings.starts))
                np.maximum.at(strengths, (sentence_of, readings.words), readings.strengths)
                covers = csr_array(strengths) @ shares
                np.maximum.at(in_sentence, covers.indices, covers.data)
                in_passage = np.maximum(in_passage, strengths.max(0) @ shares)
            seen["whole"].append(np.flatnonzero(in_sentence >= WHOLE))
            seen["part"].append(np.flatnonzero((in_sentence >= _PART) & (in_sentence < WHOLE)))
            seen["scattered"].append(np.flatnonzero((in_passage >= WHOLE) & (in_sentence < WHOLE)))
        sighted = {name: _incidence(found, len(terms.label)) for name, found in seen.items()}
        right = self.truth[:, terms.label]
        return {name: (matrix, csr_array(matrix * right)) for name, matrix in sighted.items()}

    def _tagging_examples(self) -> tuple[csr_array, np.ndarray, np.ndarray] | None:
        """For each word of the annotated cases: its features, its (systems, heads) truth and its case."""
        if self.annotated.sum() < _LEAST_CASES_FOR_A_TAGGER:
            return None
        features, truths, owners = [], [], []
        for number in np.flatnonzero(self.annotated).tolist():
            for passage in self.words.passages[number]:
                truth = np.zeros((len(passage), self.reader.systems, len(HEADS)), bool)
                for mention, positions in passage.locate(self.corpus.cases[number].mentions):
                    own = truth[:, self.corpus.systems.index(mention.code.system)]
                    own[positions, INSIDE] = own[positions[0], BEGINS] = own[positions[-1], ENDS] = True
                features.append(self.reader.word_features.of(passage))
                truths.append(truth)
                owners.append(np.full(len(passage), number))
        return _incidence(np.vstack(features), self.reader.word_features.size), np.vstack(truths), np.hstack(owners)

    def _tagger(self, chosen: np.ndarray) -> np.ndarray | None:
        if self._tagging is None:
            return None
        features, truth, owners = self._tagging
        features, truth = features[chosen[owners]], truth[chosen[owners]]
        weights = np.zeros((features.shape[1] + 1, *truth.shape[1:]), np.float32)
        for system, head in np.ndindex(truth.shape[1:]):
            if 0 < truth[:, system, head].sum() < len(truth):
                model = LogisticRegression(C=0.5, solver="liblinear", dual=True, tol=0.3, random_state=0)
                model.fit(features, truth[:, system, head])
                weights[:, system, head] = [*model.coef_[0], *model.intercept_]
        return weights


def _entries(corpus: Corpus) -> dict[Code, Entry]:
    entries = {code: entry for system in corpus.systems for code, entry in catalogue(system).items()}
    for code, title in sorted(corpus.titles.items()):
        public = entries.setdefault(code, Entry(title))
        if public.title != title:
            entries[code] = public._replace(synonyms=(*public.synonyms, title))
    return entries


def _incidence(rows: Sequence[Sequence[int] | np.ndarray] | np.ndarray, columns: int) -> csr_array:
    indices = np.concatenate([np.zeros(0), *rows]).astype(np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, starts), (len(rows), columns))
