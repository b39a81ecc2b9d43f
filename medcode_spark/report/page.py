"""Lays out scorecards as tables and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import NamedTuple

import jinja2
import pandas as pd

from medcode_spark.evaluation.bootstrap import RESAMPLES, interval
from medcode_spark.evaluation.scorecard import Scorecard, f1_of

_COLUMNS = {
    "micro_f1_at_half": "Micro-F1 at 0.5",
    "micro_f1": "Micro-F1, tuned",
    "micro_precision": "Precision, tuned",
    "micro_recall": "Recall, tuned",
    "precision_at_5": "P@5",
    "precision_at_8": "P@8",
    "map": "MAP",
    "pr_auc": "PR AUC",
    "macro_f1_at_half": "Macro-F1 at 0.5",
    "macro_f1": "Macro-F1, tuned",
}
_ABLATION_METRICS = ("micro_f1_at_half", "micro_f1", "pr_auc", "precision_at_8")


class Cell(NamedTuple):
    text: str
    below: str = ""


class ReportTable(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1


class Contrast(NamedTuple):
    """One model, and another that lacks a part of it."""

    name: str
    whole: Scorecard
    without: Scorecard


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    split: str
    synthetic: bool
    cards: Sequence[Scorecard]
    tops: Sequence[int | None]
    caveats: Sequence[str | None]
    ablations: Sequence[Contrast] = ()
    regulariser: Sequence[Contrast] = ()
    tables: Sequence[ReportTable] = ()
    """Shown first."""


def render(report: Report) -> str:
    from medcode_spark.report import charts  # matplotlib takes a second to import

    cards = report.cards
    edges = max((card.frequency_edges for card in cards), key=lambda edges: edges[-1])
    bins = {card.name: own for card in cards if len(own := card.by_frequency(edges))}
    gains = {
        name: (bins[whole.name] - bins[without.name]).assign(codes=bins[whole.name]["codes"])
        for name, whole, without in report.regulariser
        if whole.name in bins and without.name in bins
    }
    losses = {
        name: {_COLUMNS[key]: 100 * (whole.metrics[key] - without.metrics[key]) for key in _ABLATION_METRICS}
        for name, whole, without in report.ablations
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    template = resources.files("medcode_spark.report").joinpath("templates/report.html").read_text("utf-8")
    return environment.from_string(template).render(
        report=report,
        models=_models(report),
        curve=charts.precision_recall(cards),
        frequency=bins and charts.by_frequency(bins, edges, "Micro-F1"),
        gain=gains and charts.by_frequency(gains, edges, "Gain in micro-F1"),
        ablation=losses and charts.ablation(losses),
        ablation_table=_ablation(report.ablations),
        calibration=charts.calibration(cards),
        calibration_table=_calibration(cards),
        codes=_codes(cards),
    )


def _models(report: Report) -> ReportTable:
    rows = []
    for card, top, caveat in zip(report.cards, report.tops, report.caveats, strict=True):
        scope = f"{card.encounters:,} encounters" + (f", top {top} codes" if top else "")
        about = f"{card.description}; {scope}; threshold {card.threshold:.3f}. {caveat or ''}"
        cells = (
            Cell(f"{card.metrics[key]:.3f}", "{:.3f} to {:.3f}".format(*interval(card.resampled[key])))
            if key in card.resampled
            else Cell(f"{card.metrics[key]:.3f}")
            for key in _COLUMNS
        )
        rows.append([Cell(card.name, about), *cells])
    note = (
        f"Intervals are at 95%, from {RESAMPLES:,} resamples of the patients. Tuned means at the model's own "
        "threshold. Macro-F1 is the mean F1 of the codes billed in this split. "
        "A billed code that a model lacks is a miss."
    )
    return ReportTable("Models", note, ["Model", *_COLUMNS.values()], rows)


def _ablation(contrasts: Sequence[Contrast]) -> ReportTable:
    def loss(whole: Scorecard, without: Scorecard, key: str) -> Cell:
        points = f"{100 * (whole.metrics[key] - without.metrics[key]):+.2f}"
        if key not in whole.resampled:
            return Cell(points)
        return Cell(
            points, "{:+.2f} to {:+.2f}".format(*interval(100 * (whole.resampled[key] - without.resampled[key])))
        )

    rows = [[Cell(name), *(loss(whole, other, key) for key in _ABLATION_METRICS)] for name, whole, other in contrasts]
    note = "Points lost without each part. Both models get the same resamples. The intervals leave out training's luck."
    return ReportTable("Ablation", note, ["Part", *(_COLUMNS[key] for key in _ABLATION_METRICS)], rows)


def _calibration(cards: Sequence[Scorecard]) -> ReportTable:
    rows = [
        [Cell(card.name), *(Cell(f"{bins.error:.3f}", group) for group, bins in card.calibration.items())]
        for card in cards
    ]
    note = (
        "The mean gap between a score and the share of such scores that were billed, among scores of 0.01 or more: "
        "for all encounters, and for each quarter of them by length in characters."
    )
    return ReportTable("Calibration", note, ["Model", "All", "Shortest", "Second", "Third", "Longest"], rows)


def _codes(cards: Sequence[Scorecard]) -> ReportTable:
    facts = pd.concat([card.codes[["title", "training", "gold"]] for card in cards]).groupby(level=[0, 1]).max()
    facts = facts.sort_values("gold", ascending=False, kind="stable")
    columns = []
    for card in cards:
        counts = card.codes.assign(f1=f1_of(card.codes).fillna(0))
        cells = {row.Index: Cell(f"{row.f1:.2f}", f"{row.correct} of {row.assigned}") for row in counts.itertuples()}
        columns.append([cells.get(code, Cell("")) for code in facts.index])
    rows = [
        [Cell(code, system), Cell(title), Cell(str(training)), Cell(str(gold)), *cells]
        for ((system, code), title, training, gold), *cells in zip(facts.itertuples(), *columns, strict=True)
    ]
    note = "F1 at the tuned threshold, and how many of a model's assignments were billed."
    return ReportTable(
        "By code", note, ["Code", "Title", "In training", "Billed", *(card.name for card in cards)], rows, 2
    )
