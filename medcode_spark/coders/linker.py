"""The linker as a coder, and its files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from medcode_spark.coders.findings import Findings, SparseScored, best_mentions
from medcode_spark.linking.evidence import Pointer
from medcode_spark.linking.lexicon import Lexicon
from medcode_spark.linking.linker import Linker, Rankers
from medcode_spark.linking.ranker import Ranker
from medcode_spark.linking.reader import Experience, Reader
from medcode_spark.linking.tagger import WordFeatures
from medcode_spark.linking.terms import Terms
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter

_ARRAYS, _WORDS = "arrays.safetensors", "words.json"


@dataclass(frozen=True, repr=False)
class LinkerCoder:
    labels: Sequence[Code]
    linker: Linker

    def score(self, encounters: Sequence[Encounter]) -> SparseScored:
        linked = map(self.linker.link, encounters)
        rows = [Findings(one.labels, one.scores, one.evidence) if one else best_mentions(()) for one in linked]
        return SparseScored.of(rows, len(self.labels))


def pack(linker: Linker) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest's `settings` and the model's files."""
    reader, experience = linker.reader, linker.experience
    groups = {
        "terms": reader.terms._asdict(),
        "term_facts": experience.term_facts,
        "label_facts": experience.label_facts,
        "other": {"appeal": experience.appeal, "in_titles": reader.lexicon.in_titles},
    }
    arrays = {f"{group}.{name}": array for group, table in groups.items() for name, array in table.items()}
    if experience.tagger is not None:
        arrays["other.tagger"] = experience.tagger
    words = {
        "stems": reader.lexicon.stems,
        "meanings": reader.lexicon.meanings,
        "translations": experience.translations,
        "forms": reader.word_features.forms,
        "clusters": reader.word_features.clusters,
        "rarity": reader.rarity,
    }
    rankers = linker.rankers._asdict() if linker.rankers else {}
    if linker.pointer:
        rankers |= {"edges": linker.pointer.edges, "passages": linker.pointer.passages}
    files = {f"{name}.lightgbm": ranker.text.encode() for name, ranker in rankers.items()}
    files[_ARRAYS] = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    files[_WORDS] = json.dumps(words, sort_keys=True).encode()
    return {"span_slack": linker.pointer.slack if linker.pointer else None}, files


def load(manifest: Manifest, files: Mapping[str, bytes], *, bulk: bool, device: str | None) -> LinkerCoder:
    groups: dict[str, dict[str, np.ndarray]] = {}
    for key, array in safetensors.numpy.load(files[_ARRAYS]).items():
        group, _, name = key.partition(".")
        groups.setdefault(group, {})[name] = array
    words, other = json.loads(files[_WORDS]), groups["other"]
    rankers = {name.partition(".")[0]: Ranker(data.decode()) for name, data in files.items() if ".lightgbm" in name}
    reader = Reader(
        len(manifest.systems),
        Terms(**groups["terms"]),
        Lexicon(words["stems"], other["in_titles"], words["meanings"]),
        WordFeatures(words["forms"], words["clusters"]),
        words["rarity"],
    )
    experience = Experience(
        other["appeal"], groups["term_facts"], groups["label_facts"], words["translations"], other.get("tagger")
    )
    slack = manifest.settings["span_slack"]
    linker = Linker(
        reader,
        experience,
        Rankers(*(rankers[name] for name in Rankers._fields)) if rankers else None,
        None if slack is None else Pointer(rankers["edges"], rankers["passages"], slack),
    )
    return LinkerCoder(manifest.labels, linker)
