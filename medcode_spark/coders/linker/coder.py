"""The linker as a coder, and its files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from medcode_spark.coders.builtin.coder import BuiltinCoder
from medcode_spark.coders.findings import Findings, SparseScored
from medcode_spark.coders.linker.blend import Blend, Candidates, CodeCounts
from medcode_spark.coders.linker.evidence import SpanSelector
from medcode_spark.coders.linker.features import CandidateGenerator, FoldStatistics
from medcode_spark.coders.linker.lexicon import Lexicon
from medcode_spark.coders.linker.linker import MIN_SCORE_FOR_EDGES, Linker, Rankers
from medcode_spark.coders.linker.ranker import Ranker
from medcode_spark.coders.linker.settings import SavedLinker
from medcode_spark.coders.linker.tagger import WordFeatures
from medcode_spark.coders.linker.terms import Terms
from medcode_spark.coders.protocol import Coder
from medcode_spark.manifest import Manifest, ModelParts
from medcode_spark.records import Code, Encounter, Evidence

_ARRAYS, _WORDS = "arrays.safetensors", "words.json"


@dataclass(frozen=True, repr=False)
class LinkerCoder:
    labels: Sequence[Code]
    linker: Linker

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        return SparseScored.of(list(map(self.linker.findings, encounters)), len(self.labels))


@dataclass(frozen=True, repr=False)
class BlendedCoder:
    """The linker together with `builtin:icd10`."""

    labels: Sequence[Code]
    linker: Linker
    builtin: BuiltinCoder
    blend: Blend

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        return SparseScored.of(list(map(self._findings, encounters)), len(self.labels))

    def _findings(self, encounter: Encounter) -> Findings:
        linked, (known,) = self.linker.findings(encounter), self.builtin.score([encounter]).rows
        found = Candidates.of(encounter, self.labels, linked.labels, linked.scores, known)
        # The built-in coder's mentions are the more exact, unless annotators have taught the linker their own.
        learnt = (found.linker >= MIN_SCORE_FOR_EDGES) & (self.linker.span_selector is not None)
        by_builtin = found.labels[(found.builtin > 0) & ~learnt]

        def evidence(labels: np.ndarray, most: np.ndarray) -> list[tuple[Evidence, ...]]:
            shown, is_builtin = dict[int, tuple[Evidence, ...]](), np.isin(labels, by_builtin)
            for source, own in ((known, is_builtin), (linked, ~is_builtin)):
                shown.update(zip(labels[own].tolist(), source.evidence(labels[own], most[own]), strict=True))
            return [shown[label] for label in labels.tolist()]

        return Findings(found.labels, self.blend.scores(found), evidence)


def pack(linker: Linker, blend: Blend | None) -> ModelParts:
    generator, statistics = linker.generator, linker.statistics
    groups = {  # these keys are those of release 0.2.0's files
        "terms": generator.terms._asdict(),
        "term_facts": statistics.term_features,
        "label_facts": statistics.label_features,
        "other": {"appeal": statistics.term_prior, "in_titles": generator.lexicon.in_titles},
    }
    if blend:
        groups |= {"blend": {"weights": blend.weights}, "code_counts": blend.counts._asdict()}
    arrays = {f"{group}.{name}": array for group, table in groups.items() for name, array in table.items()}
    if statistics.tagger is not None:
        arrays["other.tagger"] = statistics.tagger
    words = {
        "stems": generator.lexicon.stems,
        "meanings": generator.lexicon.meanings,
        "translations": statistics.translations,
        "forms": generator.word_features.forms,
        "clusters": generator.word_features.clusters,
        "rarity": generator.rarity,
    }
    rankers = linker.rankers._asdict() if linker.rankers else {}
    if linker.span_selector:
        rankers |= {"edges": linker.span_selector.edges, "passages": linker.span_selector.passages}
    files = {f"{name}.lightgbm": ranker.text.encode() for name, ranker in rankers.items()}
    files[_ARRAYS] = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    files[_WORDS] = json.dumps(words, sort_keys=True).encode()
    return SavedLinker(span_slack=linker.span_selector.slack if linker.span_selector else None), files


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> Coder:
    groups: dict[str, dict[str, np.ndarray]] = {}
    for key, array in safetensors.numpy.load(files[_ARRAYS]).items():
        group, _, name = key.partition(".")
        groups.setdefault(group, {})[name] = array
    words, other = json.loads(files[_WORDS]), groups["other"]
    rankers = {name.partition(".")[0]: Ranker(data.decode()) for name, data in files.items() if ".lightgbm" in name}
    generator = CandidateGenerator(
        len(manifest.systems),
        Terms(**groups["terms"]),
        Lexicon(words["stems"], other["in_titles"], words["meanings"]),
        WordFeatures(words["forms"], words["clusters"]),
        words["rarity"],
    )
    statistics = FoldStatistics(
        other["appeal"], groups["term_facts"], groups["label_facts"], words["translations"], other.get("tagger")
    )
    slack = manifest.settings.read_as(SavedLinker).span_slack
    linker = Linker(
        generator,
        statistics,
        Rankers(*(rankers[name] for name in Rankers._fields)) if rankers else None,
        None if slack is None else SpanSelector(rankers["edges"], rankers["passages"], slack),
    )
    if "blend" not in groups:
        return LinkerCoder(manifest.labels, linker)
    blend = Blend(groups["blend"]["weights"], CodeCounts(**groups["code_counts"]))
    return BlendedCoder(manifest.labels, linker, BuiltinCoder(manifest.labels, files), blend)
