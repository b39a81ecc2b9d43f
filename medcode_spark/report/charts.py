"""The report's figures, as SVG images to embed."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from medcode_spark.evaluation.scorecard import Scorecard

_COLOURS = [
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#8c564b",
    "#7f7f7f",
    "#7b3294",
]
_STYLE = {
    "font.family": "sans-serif",
    "font.size": 10,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
_Arguments = ParamSpec("_Arguments")


def _image(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, str]:
    @wraps(draw)
    def as_uri(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> str:
        content = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            draw(*arguments, **options).savefig(content, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()

    return as_uri


def _colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


@_image
def precision_recall(cards: Sequence[Scorecard]) -> Figure:
    figure = Figure((9, 4.2))
    axes = figure.add_subplot(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    for number, card in enumerate(cards):
        axes.plot(*card.curve, "--" if number >= len(_COLOURS) else "-", color=_colour(number), label=card.name)
        axes.plot(card.metrics["micro_recall"], card.metrics["micro_precision"], "o", color=_colour(number))
    figure.legend(loc="outside right upper")
    return figure


@_image
def by_frequency(series: Mapping[str, pd.DataFrame], edges: np.ndarray, label: str) -> Figure:
    """Each frame is one of `Scorecard.by_frequency`."""
    figure = Figure((9, 6))
    codes = pd.concat([frame["codes"] for frame in series.values()], axis=1).max(axis=1).sort_index()
    starts = np.ceil(edges).astype(int).tolist()
    spans = [(starts[at], max(starts[at], starts[at + 1] - 1)) for at in codes.index]
    ranges = [f"{low}-{high}" if high > low else f"{low}" for low, high in spans]
    names = [f"{text}\n({count:,.0f})" for text, count in zip(ranges, codes, strict=True)]
    for axes, (column, title) in zip(
        figure.subplots(2, sharex=True, sharey=True),
        {"f1_at_half": "At 0.5", "f1": "At the tuned threshold"}.items(),
        strict=True,
    ):
        _bars(axes, names, {name: frame[column].reindex(codes.index) for name, frame in series.items()})
        axes.set(ylabel=label, title=title)
    axes.set_xlabel("Training encounters with the code (and how many codes)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper")
    return figure


@_image
def ablation(losses: Mapping[str, Mapping[str, float]]) -> Figure:
    """By part, and then by metric."""
    figure, frame = Figure((9, 3.6)), pd.DataFrame(losses).T
    _bars(figure.add_subplot(ylabel="Points lost without it"), list(frame.index), dict(frame.items()))
    figure.legend(loc="outside right upper")
    return figure


@_image
def calibration(cards: Sequence[Scorecard]) -> Figure:
    columns = min(len(cards), 3)
    rows = -(-len(cards) // columns)
    figure = Figure((9, 4.4 if columns < 3 else 3.4 * rows))
    for place, card in enumerate(cards, 1):
        axes = figure.add_subplot(rows, columns, place, xlabel="Score", ylabel="Share billed", aspect="equal")
        axes.set_title(card.name, fontsize=9)
        axes.plot([0, 1], [0, 1], ":", color="grey")
        for number, (group, bins) in enumerate(card.calibration.items()):
            style = {"color": _colour(number - 1), "linewidth": 1} if number else {"color": "black", "marker": "."}
            axes.plot(bins.score, bins.billed, label=group, **style)
        if card.calibration:
            axes.legend(title="Characters", fontsize=7, title_fontsize=7)
    return figure


def _bars(axes: Axes, groups: Sequence[str], series: Mapping[str, pd.Series]) -> None:
    width = 0.8 / len(series)
    for number, (name, values) in enumerate(series.items()):
        axes.bar(
            np.arange(len(groups)) + (number + 0.5) * width - 0.4, values, width, label=name, color=_colour(number)
        )
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(len(groups)), groups)
    axes.grid(axis="x", visible=False)
