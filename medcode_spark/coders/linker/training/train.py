"""Trains the linker. Each case is matched with the statistics of the other folds, as a new note will be."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.cross_validation import choose_threshold
from medcode_spark.coders.findings import as_matrix
from medcode_spark.coders.linker.coder import pack
from medcode_spark.coders.linker.evidence import SpanSelector
from medcode_spark.coders.linker.linker import Linker, Rankers
from medcode_spark.coders.linker.settings import LinkerRecipe
from medcode_spark.coders.linker.training.blending import train_blend
from medcode_spark.coders.linker.training.builtin_coder import builtin_for
from medcode_spark.coders.linker.training.rankers import LabelledMatches, RankerTrainer, label_matches
from medcode_spark.coders.linker.training.training_set import TrainingSet
from medcode_spark.manifest import Manifest
from medcode_spark.progress import log
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.protocol import RunContext, Trained

_UNTRAINED_THRESHOLD = 0.45
_LEAST_PATIENTS, _LEAST_RIGHT_MATCHES = 20, 100
_NO_LABELS = "With no labels to learn from, this model codes ICD-10 as builtin:icd10 does."
_NO_GAIN = (
    "In cross-validation the labels did not clearly improve on builtin:icd10, so this model codes ICD-10 as that does. "
    "Train again when more encounters have codes."
)


def train(corpus: Corpus, recipe: LinkerRecipe, run: RunContext) -> Trained:
    builtin = builtin_for(corpus)
    builtin_suffices = builtin is not None and builtin.manifest.systems == corpus.systems
    if builtin and builtin_suffices and not corpus.cases:
        return replace(builtin, notes=[_NO_LABELS])

    log.info("Indexing the terms of %s", " and ".join(corpus.systems))
    training_set = TrainingSet(corpus, recipe, builtin.manifest.labels if builtin else ())
    folds, labels = corpus.folds(recipe.folds, recipe.seed), training_set.labels
    linker, out_of_fold = _train_linker(training_set, folds)
    blend, threshold, metrics = None, _UNTRAINED_THRESHOLD, dict[str, float]()
    if builtin:
        log.info("Weighing the linker against builtin:icd10")
        linked = _score_by_fixed_rule(linker, training_set, folds) if out_of_fold is None else out_of_fold
        blend, is_better, threshold, out_of_fold, metrics = train_blend(
            builtin, labels, corpus.cases, folds, linked, recipe.least_total
        )
        if builtin_suffices and not is_better:
            own = [training_set.numbers[code] for code in builtin.manifest.labels]
            return replace(builtin, metrics=metrics, notes=[_NO_GAIN], out_of_fold=out_of_fold[:, own])
        if not is_better:
            training_set.notes.append(_NO_GAIN if corpus.cases else _NO_LABELS)
    elif out_of_fold is not None:
        threshold, metrics = choose_threshold(out_of_fold, labels, corpus.cases, recipe.least_total)

    settings, files = pack(linker, blend)
    manifest = Manifest(
        kind=recipe.kind,
        systems=corpus.systems,
        threshold=threshold,
        settings=settings,
        requirements=("lightgbm", "rapidfuzz", *(builtin.manifest.requirements if builtin else ())),
        holds_annotated_mentions=bool(training_set.annotated.any()),
        least_total=min(recipe.least_total, threshold) if linker.rankers else 0,
        open_code_set=True,
        parents=recipe.parents,
        labels=tuple(labels),
        descriptions=tuple(corpus.titles.get(code) or training_set.title(code) for code in labels),
    )
    files |= builtin.files if builtin else {}
    return Trained(manifest, files, metrics, notes=training_set.notes, out_of_fold=out_of_fold)


def _train_linker(training_set: TrainingSet, folds: np.ndarray) -> tuple[Linker, csr_array | None]:
    """The linker and, if there were labels enough to train its rankers, their out-of-fold scores."""
    cases, labels, recipe = training_set.corpus.cases, training_set.labels, training_set.recipe
    enough = len({case.patient_id for case in cases}) >= _LEAST_PATIENTS
    labelled = _match_out_of_fold(training_set, folds) if enough else []
    rankers = span_selector = out_of_fold = None
    if sum(one.right.sum() for one in labelled) >= _LEAST_RIGHT_MATCHES:
        log.info("Training the rankers")
        gold = [{training_set.numbers[code] for code in codes} for codes in training_set.gold]
        trainer = RankerTrainer(training_set.generator.terms, labelled, folds, gold, recipe.seed)
        of_matches, probabilities = trainer.matches()
        of_plain_matches, plain = trainer.matches(plain=True)
        kept = trainer.kept_matches(probabilities, plain)
        of_codes, (case, label, score) = trainer.codes(kept)
        rankers = Rankers(of_matches, of_plain_matches, of_codes)
        if edges := trainer.edges(probabilities):
            passages = trainer.passages(kept, cases, labels, edges, recipe.span_slack)
            span_selector = SpanSelector(edges, passages, recipe.span_slack)
        out_of_fold = csr_array((score, (case, label)), (len(cases), len(labels)))
    elif cases:
        training_set.notes.append("There are too few labels to train the rankers, so scores follow a fixed rule.")
    statistics = training_set.statistics(np.ones(len(cases), bool))
    return Linker(training_set.generator, statistics, rankers, span_selector), out_of_fold


def _match_out_of_fold(training_set: TrainingSet, folds: np.ndarray) -> list[LabelledMatches]:
    labelled, generator, cases = [], training_set.generator, training_set.corpus.cases
    for fold in np.unique(folds).tolist():
        log.info("Matching fold %d of %d", fold + 1, folds.max() + 1)
        statistics = training_set.statistics(folds != fold)
        for number in np.flatnonzero(folds == fold).tolist():
            for passage in training_set.words.passages[number]:
                matched = generator.match(passage, statistics)
                labelled.append(label_matches(number, cases[number], matched, generator.terms, training_set.numbers))
    return labelled


def _score_by_fixed_rule(linker: Linker, training_set: TrainingSet, folds: np.ndarray) -> csr_array:
    """Out-of-fold scores for a linker that has no rankers."""
    rows = {}
    for fold in np.unique(folds).tolist():
        without = replace(linker, statistics=training_set.statistics(folds != fold))
        for number in np.flatnonzero(folds == fold).tolist():
            found = without.findings(training_set.corpus.cases[number].encounter)
            rows[number] = found.labels, found.scores
    return as_matrix([rows[number] for number in sorted(rows)], len(training_set.labels))
