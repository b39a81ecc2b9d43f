"""Trains, for each code system, a CRF that tags mentions, and gathers the training mentions for the normaliser."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pycrfsuite

from medcode_spark.coders.crf.coder import BEGINS, CONTINUES, OUTSIDE, CrfFeatures, pack
from medcode_spark.coders.crf.parts_of_speech import PosTagger, installed_pipeline
from medcode_spark.coders.crf.settings import CrfRecipe
from medcode_spark.manifest import Manifest
from medcode_spark.progress import log
from medcode_spark.training.corpus import Corpus, shared_by
from medcode_spark.training.protocol import RunContext, Trained
from medcode_spark.training.word_statistics import WordStatistics

_LONGEST_BRIDGE = 3
_WORDS_TO_TELL_A_LANGUAGE = 5000


def train(corpus: Corpus, recipe: CrfRecipe, run: RunContext) -> Trained:
    corpus = corpus.annotated()
    words, labels = WordStatistics.of(corpus, recipe), corpus.mentioned_codes()
    numbers = {code: number for number, code in enumerate(labels)}
    passages = [(case, passage) for case, own in zip(corpus.cases, words.passages, strict=True) for passage in own]
    pipeline = recipe.pos_tagger
    if pipeline == "auto":
        pipeline = installed_pipeline([word for _, one in passages for word in one.words][:_WORDS_TO_TELL_A_LANGUAGE])
    log.info("Parts of speech: %s", pipeline or "none, because no spaCy pipeline fits")
    features = CrfFeatures(words.clusters, PosTagger(pipeline) if pipeline else None)
    read = [(case, passage, features.forms(passage), passage.locate(case.mentions)) for case, passage in passages]
    uses = ((case.patient_id, (form for own in forms for form in own)) for case, _, forms, _ in read)
    known = shared_by(uses, recipe.min_patients)
    known.update(form for _, _, forms, found in read for _, span in found for at in span for form in forms[at])

    models = []
    for system in corpus.systems:
        log.info("Training the CRF for %s", system)
        options = {"c1": recipe.l1, "c2": recipe.l2, "max_iterations": recipe.max_epochs}
        trainer, mentions = pycrfsuite.Trainer("lbfgs", options, verbose=False), Counter[tuple[str, int]]()
        for _, passage, forms, found in read:
            own = [(mention.code, span) for mention, span in found if mention.code.system == system]
            mentions.update((" ".join(passage.words[at] for at in span), numbers[code]) for code, span in own)
            tags = _tags(len(passage), [span for _, span in own])
            for sentence, described in zip(passage.sentences, features.sentences(passage, forms, known), strict=True):
                trainer.append(described, tags[sentence.start : sentence.stop])
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            models.append(
                (Path(folder, "model").read_bytes(), [(*key, count) for key, count in sorted(mentions.items())])
            )

    settings, files = pack(words.clusters, pipeline, models)
    manifest = Manifest(
        kind=recipe.kind,
        systems=corpus.systems,
        threshold=recipe.threshold,
        settings=settings,
        requirements=("python-crfsuite", "scikit-learn"),
        holds_annotated_mentions=True,
        labels=tuple(labels),
        descriptions=tuple(map(corpus.title, labels)),
    )
    return Trained(manifest, files)


def _tags(words: int, mentions: Sequence[list[int]]) -> list[str]:
    """BIO tags cannot express overlaps or gaps. So a short gap is bridged, a mention with a long one is left out,
    and of two that overlap the longer stays."""
    tags = [OUTSIDE] * words
    for positions in sorted(mentions, key=lambda span: (-len(span), span)):
        first, stop = positions[0], positions[-1] + 1
        if stop - first - len(positions) <= _LONGEST_BRIDGE and set(tags[first:stop]) == {OUTSIDE}:
            tags[first:stop] = [BEGINS] + [CONTINUES] * (stop - first - 1)
    return tags
