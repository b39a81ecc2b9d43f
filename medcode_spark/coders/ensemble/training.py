"""Trains several coders, and weighs them by their scores for the cases that it was not trained on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from medcode_spark.coders.cross_validation import are_right, choose_threshold
from medcode_spark.coders.ensemble.coder import ScoreRow, inputs_of, pack, side_by_side
from medcode_spark.coders.ensemble.settings import EnsembleRecipe
from medcode_spark.coders.families import family_of, load_coder
from medcode_spark.coders.findings import as_matrix
from medcode_spark.coders.model import in_batches
from medcode_spark.coders.protocol import score_rows
from medcode_spark.errors import MedcodeError
from medcode_spark.manifest import Manifest
from medcode_spark.progress import log
from medcode_spark.records import Code
from medcode_spark.training.corpus import Corpus
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.recipe import Recipe


def train(corpus: Corpus, recipe: EnsembleRecipe, run: RunContext) -> Trained:
    members, folds = recipe.member_recipes(), corpus.folds(recipe.folds, recipe.seed)
    if any(family_of(member.kind).needs_mentions for member in members):
        corpus.annotated()  # refuses before any member is trained
    if len(set(folds)) < recipe.folds:
        raise MedcodeError(f"An ensemble with {recipe.folds} folds needs as many training patients. Lower `folds`.")
    unlogged = replace(run, log_metrics=lambda metrics, epoch: None)
    fitted = [family_of(member.kind).train(corpus, member, unlogged) for member in members]
    titles = {
        code: title
        for one in fitted
        for code, title in zip(one.manifest.labels, one.manifest.descriptions, strict=True)
    }
    labels = sorted(titles)
    numbers = {code: number for number, code in enumerate(labels)}
    by_member = [
        _out_of_fold(member, whole, corpus, folds, numbers, unlogged)
        for member, whole in zip(members, fitted, strict=True)
    ]
    rows = [side_by_side(own) for own in zip(*by_member, strict=True)]
    scores = as_matrix([(found, own[:, 0]) for found, own in rows], len(labels))
    inputs, right = inputs_of(np.vstack([own for _, own in rows])), are_right(scores, labels, corpus.cases)
    if not 0 < right.sum() < len(right):
        raise MedcodeError("The held-out cases gave the members no mix of right and wrong codes. Train one alone.")
    stacker = LogisticRegression(fit_intercept=False, max_iter=1000).fit(inputs, right)
    scores.data = stacker.predict_proba(inputs)[:, 1].astype(np.float32)
    threshold, metrics = choose_threshold(scores, labels, corpus.cases, recipe.least_total)

    settings, files = pack([(one.manifest, one.files) for one in fitted], stacker.coef_[0])
    manifest = Manifest(
        kind=recipe.kind,
        systems=corpus.systems,
        threshold=threshold,
        settings=settings,
        requirements=tuple(name for one in fitted for name in one.manifest.requirements),
        holds_annotated_mentions=any(one.manifest.holds_annotated_mentions for one in fitted),
        least_total=min(recipe.least_total, threshold),
        open_code_set=any(one.manifest.open_code_set for one in fitted),
        parents=any(one.manifest.parents for one in fitted),
        labels=tuple(labels),
        descriptions=tuple(map(titles.__getitem__, labels)),
    )
    weights = {f"weight_{number}_{one.kind}": float(stacker.coef_[0, number]) for number, one in enumerate(members)}
    return Trained(manifest, files, metrics | weights, notes=[note for one in fitted for note in one.notes])


def _out_of_fold(
    member: Recipe, whole: Trained, corpus: Corpus, folds: np.ndarray, numbers: Mapping[Code, int], run: RunContext
) -> list[ScoreRow]:
    if whole.out_of_fold is not None:
        ours = np.array([numbers[code] for code in whole.manifest.labels])
        return [(ours[found], values) for found, values in score_rows(whole.out_of_fold)]
    rows: dict[int, ScoreRow] = {}
    for fold in np.unique(folds).tolist():
        log.info("Training %s without fold %d of %d", member.kind, fold + 1, folds.max() + 1)
        others = [corpus.cases[at] for at in np.flatnonzero(folds != fold).tolist()]
        part = family_of(member.kind).train(replace(corpus, cases=others), member, run)
        coder = load_coder(part.manifest, part.files, bulk=True, device=None)
        held_out = np.flatnonzero(folds == fold).tolist()
        ours = np.array([numbers[code] for code in coder.labels])
        batches = in_batches(corpus.cases[at].encounter for at in held_out)
        found = (row for batch in batches for row in score_rows(coder.score(batch).scores))
        rows.update((at, (ours[labels], values)) for at, (labels, values) in zip(held_out, found, strict=True))
    return [rows[number] for number in range(len(corpus.cases))]
