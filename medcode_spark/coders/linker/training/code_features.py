"""What is known of a code before any text is read: its title's kind, and how often codes like it are billed."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from medcode_spark.coders.linker.features import FeatureTable
from medcode_spark.codes.systems import category_of
from medcode_spark.codes.tabular import Entry
from medcode_spark.records import Code

_TITLE_KINDS = {
    "says_unspecified": re.compile(r"\bunspecified\b", re.IGNORECASE),
    "says_other": re.compile(r"\bother\b|elsewhere", re.IGNORECASE),
    "says_without": re.compile(r"\bwithout\b", re.IGNORECASE),
    "says_side": re.compile(r"\b(?:left|right|bilateral)\b", re.IGNORECASE),
}
_UNBILLABLE_PRIOR = 0.5


def numbered(keys: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int32)


class CodeFeatures:
    def __init__(self, labels: Sequence[Code], entries: Mapping[Code, Entry]) -> None:
        known = [entries.get(code, Entry("")) for code in labels]
        plain = [(code.system, code.code.replace(".", "")) for code in labels]
        self.family = numbered(map(category_of, labels))
        self._groups = {
            "chapter": numbered((system, text[:1]) for system, text in plain),
            "block": numbered((system, text[:2]) for system, text in plain),
            "family": self.family,
            "ending": numbered((system, len(text), text[-1:]) for system, text in plain),
            "tail": numbered((system, text[:1], text[2:3], text[4:]) for system, text in plain),
        }
        self._form = numbered(
            (system, text[:1], len(text), entry.billable) for (system, text), entry in zip(plain, known, strict=True)
        )
        self._fixed = {
            name: np.array([bool(kind.search(entry.title)) for entry in known]) for name, kind in _TITLE_KINDS.items()
        }
        self._fixed |= {
            "billable": np.array([entry.billable for entry in known]),
            "code_length": np.array([len(text) for _, text in plain], np.int16),
            "family_size": np.bincount(self.family)[self.family].astype(np.int32),
            "block": self._groups["block"],
        }

    def given(self, uses: np.ndarray, cases: int) -> FeatureTable:
        """`uses` counts, for each label, the training cases that have it."""
        per_case, is_used = uses / max(cases, 1), uses > 0
        features = {"code_rate": per_case}
        for name, group in self._groups.items():
            features[f"{name}_rate"] = np.bincount(group, per_case)[group] - per_case
            features[f"{name}_used_share"] = (np.bincount(group, is_used)[group] - is_used) / np.bincount(group)[group]
        # Hospitals differ in whether they stop at a category or add a seventh character, so the usual form is learnt.
        chapter = self._groups["chapter"]
        used_forms, used_in_chapter = (
            np.bincount(self._form, is_used)[self._form],
            np.bincount(chapter, is_used)[chapter],
        )
        habit = np.clip(0.4 + 6 * used_forms / np.maximum(used_in_chapter, 1), 0, 1)
        by_billability = np.where(self._fixed["billable"], 1, _UNBILLABLE_PRIOR)
        features["usual_form"] = np.where(is_used, 1, np.where(used_in_chapter >= 10, habit, by_billability))
        features["form_share"] = used_forms / (used_in_chapter + 1)
        return self._fixed | {name: column.astype(np.float32) for name, column in features.items()}
