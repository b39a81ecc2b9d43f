"""Builds the candidate generator, and the statistics of any part of the training cases."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.linker.features import CandidateGenerator, FeatureTable, FoldStatistics
from medcode_spark.coders.linker.lexicon import Lexicon, Relations
from medcode_spark.coders.linker.settings import DEFAULT_ENCODER, LinkerRecipe
from medcode_spark.coders.linker.tagger import WordFeatures
from medcode_spark.coders.linker.terms import Origin, Terms
from medcode_spark.coders.linker.training.code_features import CodeFeatures
from medcode_spark.coders.linker.training.incidence import incidence
from medcode_spark.coders.linker.training.meanings import relate_meanings
from medcode_spark.coders.linker.training.occurrences import term_occurrences
from medcode_spark.coders.linker.training.phrases import mention_phrases, mined_phrases, rarity_of
from medcode_spark.coders.linker.training.tagging import LEAST_ANNOTATED_CASES, TaggedWords
from medcode_spark.coders.linker.training.titles import title_terms
from medcode_spark.coders.linker.training.translations import learn_translations
from medcode_spark.codes.catalogue import catalogue
from medcode_spark.codes.tabular import Entry
from medcode_spark.errors import MedcodeError
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.word_statistics import WordStatistics


class TrainingSet:
    def __init__(self, corpus: Corpus, recipe: LinkerRecipe, more_labels: Sequence[Code] = ()) -> None:
        self.corpus, self.recipe, self.words = corpus, recipe, WordStatistics.of(corpus, recipe)
        self.notes: list[str] = []
        self.entries = _entries(corpus)
        self.gold = [case.codes | {mention.code for mention in case.mentions} for case in corpus.cases]
        self.labels = sorted(set(self.entries).union(more_labels, *self.gold))
        self.numbers = {code: number for number, code in enumerate(self.labels)}
        self.annotated = np.array([bool(case.mentions) for case in corpus.cases], bool)
        self.truth = incidence([[self.numbers[code] for code in codes] for codes in self.gold], len(self.labels))
        self._code_features = CodeFeatures(self.labels, self.entries)

        titles, title_spellings = title_terms(self.labels, self.entries)
        self._phrases = mention_phrases(corpus.cases, self.words, self.numbers)
        self._phrases += mined_phrases(corpus.cases, self.words, self.numbers, ~self.annotated, recipe.min_patients)
        if not (titles or self._phrases):
            raise MedcodeError(
                f"The linker has nothing to look for: {' and '.join(corpus.systems)} has no titles, no mentions, and "
                "too few cases to mine phrases from. Load titles with `medcode ingest brat --titles`, or more cases."
            )
        self.system_of = np.array([corpus.systems.index(code.system) for code in self.labels], int)
        terms, stems = Terms.of(
            [*(phrase.term for phrase in self._phrases), *titles], self.system_of, self._code_features.family
        )
        in_titles = np.array([word in title_spellings for word in stems], bool)
        meanings = self._meanings(stems, title_spellings, in_titles)
        features = WordFeatures(sorted(self.words.forms), self.words.clusters)
        self.generator = CandidateGenerator(
            len(corpus.systems), terms, Lexicon(stems, in_titles, meanings), features, rarity_of(self.words.shares)
        )
        self._titles = {term.label: list(term.weights) for term in titles if term.origin == Origin.TITLE}
        self._source_cases = incidence([phrase.cases for phrase in self._phrases], len(corpus.cases))
        self._extents = self._source_cases.copy()
        self._extents.data = np.array([extent for phrase in self._phrases for extent in phrase.extents], np.float32)
        right = self.truth[:, terms.label]
        occurring = term_occurrences(terms, self.generator.lexicon, self.words.passages)
        self._occurrences = {name: (matrix, csr_array(matrix * right)) for name, matrix in occurring.items()}
        enough = self.annotated.sum() >= LEAST_ANNOTATED_CASES
        self._tagged = TaggedWords(corpus, self.words.passages, features) if enough else None

    def title(self, code: Code) -> str | None:
        return self.entries[code].title if code in self.entries else self.corpus.title(code)

    def statistics(self, chosen: np.ndarray) -> FoldStatistics:
        """From the `chosen` cases alone."""
        terms, weights = self.generator.terms, chosen.astype(np.float32)
        label_features = self._code_features.given(weights @ self.truth, int(chosen.sum()))
        support, extent = np.zeros((2, len(terms.label)), np.float32)
        support[: len(self._phrases)] = self._source_cases @ weights
        extent[: len(self._phrases)] = self._extents @ weights
        least = np.select([terms.origin == Origin.MENTION, terms.origin == Origin.MINED], [1, self.recipe.min_patients])
        term_prior = terms.mass**0.35 * label_features["usual_form"][terms.label] * (support >= least)
        features: FeatureTable = {"support": support, "usual_extent": extent / np.maximum(support, 1)}
        for name, (occurring, right) in self._occurrences.items():
            times, hits = weights @ occurring, weights @ right
            features[f"{name}_times"] = times
            features[f"{name}_precision"] = np.where(times > 0, (hits + 0.3) / (times + 1), -1)
            if name == "whole":
                features["precision"] = (hits + 1) / (times + 1)
        term_prior *= features["precision"] ** 0.3 * np.maximum(support, 1) ** 0.1
        features["share_of_code"] = support / np.maximum(weights @ self.truth, 1)[terms.label]
        features = {name: column.astype(np.float32) for name, column in features.items()}
        tagger = self._tagged.fit(chosen) if self._tagged else None
        translations = self._translations(support)
        return FoldStatistics(term_prior.astype(np.float32), features, label_features, translations, tagger)

    def _meanings(self, stems: Sequence[str], title_spellings: dict[str, str], in_titles: np.ndarray) -> Relations:
        encoder, spellings = self.recipe.encoder, self.words.spellings
        if not (encoder and title_spellings and spellings):
            return {}
        log.info("Relating %s words to the titles' by their meaning", f"{len(spellings):,}")
        everything = spellings | title_spellings
        try:
            return relate_meanings(encoder, spellings, [everything[word] for word in stems], in_titles)
        except MedcodeError as error:
            if encoder != DEFAULT_ENCODER:
                raise
            # Many hospitals cannot reach the hub, and the linker works without it.
            self.notes.append(f"Trained without the encoder, so it finds fewer codes by their titles. {error}")
            return {}

    def _translations(self, support: np.ndarray) -> Relations:
        numbers = self.generator.lexicon.numbers
        pairs = [
            (list(term.weights), [numbers[word] for word in self._titles[term.label]])
            for (term, _, _), count in zip(self._phrases, support, strict=False)
            if count and term.origin == Origin.MENTION and term.label in self._titles
        ]
        return learn_translations(pairs, self.generator.lexicon)


def _entries(corpus: Corpus) -> dict[Code, Entry]:
    entries = {code: entry for system in corpus.systems for code, entry in catalogue(system).items()}
    for code, title in sorted(corpus.titles.items()):
        public = entries.setdefault(code, Entry(title))
        if public.title != title:
            entries[code] = public._replace(synonyms=(*public.synonyms, title))
    return entries
