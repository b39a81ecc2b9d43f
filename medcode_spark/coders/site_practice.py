"""Tries a newly trained model on its training cases, to learn which guideline rules the site's coders follow."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from medcode_spark.coders.families import load_coder
from medcode_spark.coders.model import Model, in_batches
from medcode_spark.coders.protocol import score_rows
from medcode_spark.codes.validity import is_icd
from medcode_spark.guidelines.claim import Claim
from medcode_spark.guidelines.site_practice import rules_not_followed
from medcode_spark.manifest import Manifest
from medcode_spark.records import Case

_MOST_CASES, _MOST_CHARS = 500, 2_000_000


def rules_to_turn_off(manifest: Manifest, files: Mapping[str, bytes], cases: Sequence[Case]) -> tuple[str, ...]:
    """The names for the manifest's `rules_off`. With no labelled case, every rule stays on."""
    labelled = [case for case in cases if case.codes][:_MOST_CASES]
    sizes = accumulate((sum(len(note.text) for note in case.encounter.notes) for case in labelled), initial=0)
    sample = [case for case, before in zip(labelled, sizes, strict=False) if before < _MOST_CHARS]
    if not sample or not any(map(is_icd, manifest.systems)):
        return ()
    model = Model(manifest, load_coder(manifest, files, bulk=False, device=None))

    def claims() -> Iterator[Claim]:
        for batch in in_batches(case.encounter for case in sample):
            scored = model.coder.score(batch)
            for row, (labels, scores) in enumerate(score_rows(scored.scores)):
                yield model.decide(batch[row], scored, row, labels, scores)

    return rules_not_followed(zip(claims(), (case.codes for case in sample), strict=True))
