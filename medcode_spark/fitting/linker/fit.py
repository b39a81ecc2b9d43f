"""Cross-fitting: every case is read with the experience of the other folds, as a new note will be."""

import numpy as np
from scipy.sparse import csr_array

from medcode_spark.coders.linker import pack
from medcode_spark.fitting.corpus import Corpus, Fitted
from medcode_spark.fitting.cross_validation import choose_threshold, least_total
from medcode_spark.fitting.linker.lessons import Lessons
from medcode_spark.fitting.linker.rankers import Marked, Trainer, mark
from medcode_spark.fitting.settings import LinkerSettings
from medcode_spark.linking.evidence import Pointer
from medcode_spark.linking.linker import Linker, Rankers
from medcode_spark.manifest import Manifest
from medcode_spark.progress import log

_UNTRAINED_THRESHOLD = 0.45
_LEAST_PATIENTS, _LEAST_RIGHT_MATCHES = 20, 100


def fit(corpus: Corpus, settings: LinkerSettings) -> Fitted:
    log.info("Indexing the terms of %s", " and ".join(corpus.systems))
    lessons = Lessons(corpus, settings)
    folds, labels = corpus.folds(settings.folds, settings.seed), lessons.labels
    enough = len({case.patient_id for case in corpus.cases}) >= _LEAST_PATIENTS
    marked = _read_out_of_fold(lessons, folds) if enough else []
    rankers = pointer = out_of_fold = None
    threshold, metrics = _UNTRAINED_THRESHOLD, dict[str, float]()
    if sum(one.right.sum() for one in marked) >= _LEAST_RIGHT_MATCHES:
        log.info("Training the rankers")
        gold = [{lessons.numbers[code] for code in codes} for codes in lessons.gold]
        trainer = Trainer(lessons.reader.terms, marked, folds, gold, settings.seed)
        of_matches, chances = trainer.matches()
        of_plain_matches, plain = trainer.matches(plain=True)
        kept = trainer.kept_matches(chances, plain)
        of_codes, (case, label, score) = trainer.codes(kept)
        rankers = Rankers(of_matches, of_plain_matches, of_codes)
        if edges := trainer.edges(chances):
            passages = trainer.passages(kept, corpus.cases, labels, edges, settings.span_slack)
            pointer = Pointer(edges, passages, settings.span_slack)
        out_of_fold = csr_array((score, (case, label)), (len(corpus.cases), len(labels)))
        threshold, metrics = choose_threshold(out_of_fold, labels, corpus.cases)
    elif corpus.cases:
        lessons.notes.append("There are too few labels to train the rankers, so scores follow a fixed rule.")

    experience = lessons.experience(np.ones(len(corpus.cases), bool))
    described, files = pack(Linker(lessons.reader, experience, rankers, pointer))
    manifest = Manifest(
        kind="linker",
        systems=corpus.systems,
        threshold=threshold,
        settings=described,
        holds_annotated_mentions=bool(lessons.annotated.any()),
        least_total=least_total(threshold) if rankers else 0,
        open_code_set=True,
        parents=settings.parents,
        labels=tuple(labels),
        descriptions=tuple(corpus.titles.get(code) or lessons.title(code) for code in labels),
    )
    return Fitted(manifest, files, metrics, notes=lessons.notes, out_of_fold=out_of_fold)


def _read_out_of_fold(lessons: Lessons, folds: np.ndarray) -> list[Marked]:
    marked, reader = [], lessons.reader
    for fold in np.unique(folds).tolist():
        log.info("Reading fold %d of %d", fold + 1, folds.max() + 1)
        experience = lessons.experience(folds != fold)
        for number in np.flatnonzero(folds == fold).tolist():
            for passage in lessons.words.passages[number]:
                reading = reader.read(passage, experience)
                marked.append(mark(number, lessons.corpus.cases[number], reading, reader.terms, lessons.numbers))
    return marked
