"""Finds the terms in a passage, and describes each match by the features that the rankers read.

`cover` is the share of a term that was found. `fit` weighs that by the rarity of the words, and `sure` is `fit` times
the term's precision in training. A `lead` is a score less that of the best overlapping candidate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medcode_spark.coders.linker.cues import cue_distances
from medcode_spark.coders.linker.lexicon import Lexicon, Relations
from medcode_spark.coders.linker.overlaps import overlap_features
from medcode_spark.coders.linker.search import Matches, find_terms
from medcode_spark.coders.linker.tagger import BEGINS, ENDS, INSIDE, WordFeatures, tag
from medcode_spark.coders.linker.terms import ABSENT, Terms
from medcode_spark.text.passages import Gap, Passage
from medcode_spark.text.spelling import stem

FeatureTable = dict[str, np.ndarray]
"""Columns of equal length, by name."""

MAX_RARITY = 7.0
_MIN_INSIDE = 0.04


@dataclass(frozen=True, repr=False)
class FoldStatistics:
    """All that was learnt from labels. A training case is matched with the statistics of the other folds."""

    term_prior: np.ndarray
    term_features: FeatureTable
    label_features: FeatureTable
    translations: Relations
    tagger: np.ndarray | None


class PassageMatches(NamedTuple):
    passage: Passage
    tags: np.ndarray
    rarity: np.ndarray
    matches: Matches
    features: FeatureTable


@dataclass(frozen=True, repr=False)
class CandidateGenerator:
    systems: int
    terms: Terms
    lexicon: Lexicon
    word_features: WordFeatures
    rarity: Mapping[str, float]
    """By stem, from 0 for the commonest words to `MAX_RARITY`."""

    def match(self, passage: Passage, statistics: FoldStatistics) -> PassageMatches:
        if statistics.tagger is None:
            tags = np.ones((len(passage), self.systems, 3), np.float32)
        else:
            tags = tag(self.word_features.of(passage), statistics.tagger)
        variants = self.lexicon.read(passage.words, statistics.translations)
        in_mention = tags[:, :, INSIDE] >= _MIN_INSIDE
        matches = find_terms(self.terms, statistics.term_prior, variants, passage.sentence_of, in_mention)
        rarity = np.array([self.rarity.get(stem(word), MAX_RARITY) for word in passage.words], np.float32)
        features = _term_features(self.terms, matches) | _place_features(passage, matches)
        features |= _word_features(passage, matches, tags, rarity, features["system"])
        features |= {name: column[matches.term] for name, column in statistics.term_features.items()}
        features |= {name: column[self.terms.label[matches.term]] for name, column in statistics.label_features.items()}
        features["term_prior"] = statistics.term_prior[matches.term]
        features["fit"] = matches.cover**3 * (1 - np.exp(-features["found_rarity"] / 8)) * features["usual_form"]
        features |= overlap_features(self.terms, matches, features["fit"], "_fit")
        features["fit_lead"] = features["fit"] - best_overlapping(features, "_fit")
        sure = features["fit"] * features["precision"]
        features |= overlap_features(self.terms, matches, sure, "_sure")
        features["sure"], features["sure_lead"] = sure, sure - best_overlapping(features, "_sure")
        # A wider term with no missing word counts against this one, whatever its own score.
        whole = overlap_features(self.terms, matches, np.where(features["missing_words"] == 0, matches.cover, 0))
        features |= {f"{name}_whole": whole[name] for name in ("wider", "same_words", "relative")}
        return PassageMatches(passage, tags, rarity, matches, features)


def best_overlapping(features: FeatureTable, suffix: str = "") -> np.ndarray:
    return np.max([features[name + suffix] for name in ("wider", "same_words", "narrower", "crossing")], axis=0)


def _term_features(terms: Terms, matches: Matches) -> FeatureTable:
    shares, mass = terms.shares[matches.term], terms.mass[matches.term]
    found = matches.positions != ABSENT
    missing = np.where(found, 0, shares)
    return {
        "system": terms.system[matches.term],
        "origin": terms.origin[matches.term],
        "term_words": (shares > 0).sum(1),
        "mass": mass,
        "cover": matches.cover,
        "found_mass": matches.cover * mass,
        "cover_at_any_distance": (shares * matches.strengths).sum(1),
        "exact_share": (shares * (matches.strengths == 1)).sum(1),
        "weakest_word": np.where(found, matches.strengths, 1).min(1),
        "missing_words": (missing > 0).sum(1),
        "missing_share": missing.sum(1),
        "heaviest_missing": missing.max(1) * mass,
        "first_word_strength": matches.strengths[:, 0],
    }


def _place_features(passage: Passage, matches: Matches) -> FeatureTable:
    first, last, positions = matches.first, matches.last, matches.positions
    stops, gaps = np.cumsum(passage.gaps >= Gap.COMMA), np.append(passage.gaps, Gap.SENTENCE)
    found = positions != ABSENT
    in_sentence = found & (passage.sentence_of[positions] == passage.sentence_of[matches.anchor, None])
    lengths = np.bincount(passage.sentence_of)
    opening = np.where(in_sentence, positions, len(passage)).min(1)
    cues = cue_distances(passage)
    return {
        "extent": last - first + 1,
        "stops_within": stops[last] - stops[first],
        "sentences_apart": passage.sentence_of[last] - passage.sentence_of[first],
        "words_elsewhere": (found & ~in_sentence).sum(1),
        "reversals": (found[:, 1:] & (np.diff(positions, axis=1) < 0)).sum(1),
        "gap_before": gaps[first],
        "gap_after": gaps[last + 1],
        "sentence_length": lengths[passage.sentence_of[matches.anchor]],
        "progress": matches.anchor / len(passage),
        "shouted": np.array([word.isupper() for word in passage.written])[matches.anchor],
    } | {name: distances[opening] for name, distances in cues.items()}


def _word_features(
    passage: Passage, matches: Matches, tags: np.ndarray, rarity: np.ndarray, system: np.ndarray
) -> FeatureTable:
    """The tagger's probabilities for the matched words, and for nearby words that the term does not explain."""
    positions, first, last = np.sort(matches.positions, axis=1), matches.first, matches.last
    used = (positions != ABSENT) & (np.diff(positions, axis=1, prepend=ABSENT) != 0)
    inside = tags[positions, system[:, None], INSIDE]
    informative = tags[:, :, INSIDE] * rarity[:, None]
    running, explained = (
        np.vstack([0 * informative[:1], informative.cumsum(0)]),
        (inside * rarity[positions] * used).sum(1),
    )
    features = {
        "words_used": used.sum(1),
        "words_skipped": last - first + 1 - used.sum(1),
        "found_rarity": (rarity[positions] * used).sum(1),
        "inside_mean": (inside * used).sum(1) / used.sum(1),
        "inside_least": np.where(used, inside, 1).min(1),
        "inside_most": (inside * used).max(1),
        "begins": tags[first, system, BEGINS],
        "ends": tags[last, system, ENDS],
        "explained": explained,
        "unexplained_within": running[last + 1, system] - running[first, system] - explained,
    }
    clause_of = np.cumsum(passage.gaps >= Gap.COMMA)
    for name, edge, offsets in (("before", first, (-1, -2, -3)), ("after", last, (1, 2, 3))):
        there = np.clip(edge[:, None] + offsets, 0, len(passage) - 1)
        joined = (there == edge[:, None] + offsets) & (clause_of[there] == clause_of[edge, None])
        features[f"inside_{name}"] = tags[there[:, 0], system, INSIDE] * joined[:, 0]
        features[f"rarity_{name}"] = rarity[there[:, 0]] * joined[:, 0]
        features[f"unexplained_{name}"] = (informative[there, system[:, None]] * joined).sum(1)
    return features
