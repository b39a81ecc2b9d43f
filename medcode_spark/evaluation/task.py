"""The scores of the CodiEsp task: ranked codes, assigned codes, spans and tokens, in three modes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from medcode_spark.codes.systems import DIAGNOSIS_SYSTEMS, PROCEDURE_SYSTEMS, category_of
from medcode_spark.records import Code, Encounter, Evidence, Mention
from medcode_spark.text.tokenizer import Tokenizer

DEPTH = 1000
SPAN_SLACK = 10
_DEPTHS = {"": DEPTH, "_at_30": 30, "_at_10": 10}
_GROUPS = {"": None, "_diagnoses": DIAGNOSIS_SYSTEMS, "_procedures": PROCEDURE_SYSTEMS}
_Mode = Callable[[Code], Code | None]


class Extent(NamedTuple):
    """A mention from its first offset to its last."""

    code: Code
    note_id: str
    start: int
    end: int

    @classmethod
    def of(cls, code: Code, place: Evidence) -> "Extent":
        return cls(code, place.note_id, place.spans[0][0], place.spans[-1][1])

    def explains(self, gold: "Extent", slack: int = SPAN_SLACK) -> bool:
        spare = (gold.start - self.start, self.end - gold.end)
        return self.note_id == gold.note_id and all(0 <= characters <= slack for characters in spare)


def worth_ranking(ranked: Sequence[Code], scores: Sequence[float], least_total: float) -> list[Code]:
    """Without the systems of which the case most likely has no code, such as procedures where nothing was done.

    The task scores a ranking for such a case as 0, and silence not at all.
    """
    totals: dict[str, float] = defaultdict(float)
    for code, score in zip(ranked, scores, strict=True):
        totals[code.system] += score
    return [code for code in ranked if totals[code.system] >= least_total]


class TaskAccumulator:
    """Sums over cases, so that the accumulators of several tasks merge."""

    def __init__(self, known: Collection[Code] | None = None, seen: Collection[Code] | None = None) -> None:
        """`known` are the codes of the train and dev splits, and `seen` those that the model was trained on."""
        self._seen = seen
        self._modes: dict[str, _Mode] = {"all": lambda code: code}
        if known is not None:
            self._modes["train_dev"] = lambda code: code if code in known else None
        self._modes["category"] = category_of
        self._views = [
            (name, _within(mode, systems), group)
            for name, mode in self._modes.items()
            for group, systems in _GROUPS.items()
        ]
        self.sums: dict[str, float] = defaultdict(float)

    def add_codes(self, ranked: Sequence[Code], assigned: Collection[Code], gold: Collection[Code]) -> None:
        for name, mode, group in self._views:
            wanted, ranking = set(_view(gold, mode)), list(dict.fromkeys(_view(ranked, mode)))[:DEPTH]
            self._count(name, "micro", group, set(_view(assigned, mode)), wanted)
            places = [place for place, code in enumerate(ranking, 1) if code in wanted]
            for suffix, depth in _DEPTHS.items():
                precisions = (found / place for found, place in enumerate(places, 1) if place <= depth)
                self._add(name, f"precisions{suffix}", group, sum(precisions) / max(len(wanted), 1))
            self._add(name, "gold_cases", group, bool(wanted))
            self._add(name, "ranked_cases", group, bool(ranking))
            self._add(name, "either_cases", group, bool(wanted or ranking))
            if name == "all" and self._seen is not None:
                unseen = {code for code in wanted if code not in self._seen}
                self._add(name, "unseen", group, len(unseen))
                self._add(name, "unseen_assigned", group, len(unseen.intersection(assigned)))
                self._add(name, "unseen_at_30", group, len(unseen.intersection(ranking[:30])))

    def add_spans(self, predicted: Sequence[Extent], gold: Sequence[Extent], *, best_only: bool = True) -> None:
        """`predicted` is best first. The official script accepts any number of spans for a code."""
        for name, mode, group in self._views:
            ours, theirs = _by_code(predicted, mode), _by_code(gold, mode)
            right = {
                code
                for code, extents in ours.items()
                if any(
                    one.explains(other) for one in extents[: 1 if best_only else None] for other in theirs.get(code, ())
                )
            }
            self._count(name, "span", group, set(ours), set(theirs), len(right))

    def add_tokens(self, encounter: Encounter, predicted: Sequence[Mention], gold: Sequence[Mention]) -> None:
        scans = {note.note_id: Tokenizer().scan(note.text) for note in encounter.notes}

        def tokens(mentions: Sequence[Mention], mode: _Mode) -> set[tuple[Code, str, int]]:
            return {
                (viewed, note_id, token)
                for code, (note_id, spans) in mentions
                if (viewed := mode(code))
                for start, end in spans
                for token in range(
                    scans[note_id].ends.searchsorted(start, "right"), scans[note_id].starts.searchsorted(end)
                )
            }

        for name, mode, group in self._views:
            self._count(name, "token", group, tokens(predicted, mode), tokens(gold, mode))

    def merge(self, sums: Mapping[str, float]) -> None:
        for name, value in sums.items():
            self.sums[name] += value

    def metrics(self) -> dict[str, dict[str, float]]:
        """By mode. A metric is left out where the gold has nothing for it."""
        return {
            mode: {name + group: value for group in _GROUPS for name, value in self._ratios(mode, group)}
            for mode in self._modes
        }

    def official_map(self) -> float:
        """The mean over the predicted cases alone, which rises if hard cases are left out."""
        return self.sums["all precisions"] / max(self.sums["all ranked_cases"], 1)

    def _ratios(self, mode: str, group: str) -> Iterator[tuple[str, float]]:
        def total(name: str) -> float:
            return self.sums[f"{mode} {name}{group}"]

        if total("gold_cases"):
            for suffix in _DEPTHS:
                yield f"task_map{suffix}", total(f"precisions{suffix}") / total("either_cases")
        for unit in ("micro", "span", "token"):
            if gold := total(f"{unit}_gold"):
                right, predicted = total(f"{unit}_right"), total(f"{unit}_predicted")
                yield f"{unit}_precision", right / max(predicted, 1)
                yield f"{unit}_recall", right / gold
                yield f"{unit}_f1", 2 * right / (gold + predicted)
        if total("unseen"):
            yield "unseen_recall", total("unseen_assigned") / total("unseen")
            yield "unseen_recall_at_30", total("unseen_at_30") / total("unseen")

    def _count(self, mode: str, unit: str, group: str, predicted: set, gold: set, right: int | None = None) -> None:
        self._add(mode, f"{unit}_right", group, len(predicted & gold) if right is None else right)
        self._add(mode, f"{unit}_predicted", group, len(predicted))
        self._add(mode, f"{unit}_gold", group, len(gold))

    def _add(self, mode: str, name: str, group: str, value: float) -> None:
        self.sums[f"{mode} {name}{group}"] += value


def _within(mode: _Mode, systems: Collection[str] | None) -> _Mode:
    return cache(lambda code: mode(code) if systems is None or code.system in systems else None)


def _view(codes: Iterable[Code], mode: _Mode) -> Iterator[Code]:
    return filter(None, map(mode, codes))


def _by_code(extents: Iterable[Extent], mode: _Mode) -> Mapping[Code, list[Extent]]:
    grouped = defaultdict(list)
    for extent in extents:
        if code := mode(extent.code):
            grouped[code].append(extent)
    return grouped
