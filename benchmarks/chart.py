"""The chart in the docs."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

_OTHERS, _OURS = "#9aa0a6", "#1a73e8"
_BARS = {
    "literal_ms": ("MVC-LDA, literal equations", _OTHERS),
    "caml_ms": ("CAML, plain PyTorch", _OTHERS),
    "text_to_evidence_ms": ("medcode, text to evidence", _OURS),
    "scoring_ms": ("medcode, scoring", _OURS),
}


def draw_chart(results: Mapping[str, Mapping[str, float]], file: Path) -> None:
    figure = Figure(figsize=(9, 2.3), layout="constrained")
    names, colours = zip(*_BARS.values(), strict=True)
    for axes, (title, times) in zip(figure.subplots(1, len(results), sharey=True), results.items(), strict=True):
        axes.barh(names, [1000 / times[key] for key in _BARS], color=colours)
        axes.set(title=title, xlabel="encounters a second on one core (synthetic)")
        axes.spines[["top", "right"]].set_visible(False)
    file.parent.mkdir(exist_ok=True)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None})
