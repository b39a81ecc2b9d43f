"""The dataset of a family that is trained in the driver's memory."""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from medcode_spark.codes.titles import title_of
from medcode_spark.errors import MedcodeError
from medcode_spark.records import Case, Code


@dataclass(frozen=True, repr=False)
class Corpus:
    systems: tuple[str, ...]
    cases: Sequence[Case]
    unlabelled: Sequence[Case] = ()
    titles: Mapping[Code, str] = field(default_factory=dict)
    """The lakehouse's own, which win over the public ones."""
    synthetic: bool = False

    @property
    def counts(self) -> dict[str, int]:
        return {"train": len(self.cases)}

    def title(self, code: Code) -> str | None:
        return self.titles.get(code) or title_of(code)

    def annotated(self) -> "Corpus":
        """Only the cases that have mentions, and the systems that those have."""
        cases = [case for case in self.cases if case.mentions]
        if not cases:
            raise MedcodeError(
                "This recipe learns from annotated mentions, and the training notes have none. "
                "Load some with `medcode ingest brat` or `codiesp`, or train `auto`."
            )
        present = {mention.code.system for case in cases for mention in case.mentions}
        return replace(self, cases=cases, systems=tuple(system for system in self.systems if system in present))

    def mentioned_codes(self) -> list[Code]:
        return sorted({mention.code for case in self.cases for mention in case.mentions})

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Each case's fold. A patient's cases share one, and patients are dealt out evenly."""
        patients = sorted(
            {case.patient_id for case in self.cases}, key=lambda name: (zlib.crc32(f"{name} {seed}".encode()), name)
        )
        fold_of = {patient: number % count for number, patient in enumerate(patients)}
        return np.array([fold_of[case.patient_id] for case in self.cases], int)


def shared_by(uses: Iterable[tuple[str, Iterable[str]]], min_patients: int) -> set[str]:
    """From (patient, words) pairs, the words that enough patients have: a rarer one could be a name."""
    by_patient: dict[str, set[str]] = {}
    for patient, words in uses:
        by_patient.setdefault(patient, set()).update(words)
    counts = Counter(word for words in by_patient.values() for word in words)
    return {word for word, count in counts.items() if count >= min_patients}
