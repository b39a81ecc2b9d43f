import base64
import re

import numpy as np
import pandas as pd

from medcode_spark.evaluation.calibration import Reliability
from medcode_spark.evaluation.metrics import MetricAccumulator
from medcode_spark.evaluation.scorecard import Scorecard
from medcode_spark.records import Code
from medcode_spark.report.page import Contrast, Report, render

MARKUP = "<script>alert($1$)</script>"


def card(name, scores, training=(1, 1, 900)):
    codes = [Code("ICD9CM", code) for code in ("401.9", "428.0", "486")]
    accumulator = MetricAccumulator(codes, 0.3)
    accumulator.add(np.array([scores], np.float32), [np.arange(3)])
    counts = pd.DataFrame(accumulator.by_code(), pd.MultiIndex.from_tuples(codes)).astype(int)
    counts = counts.assign(title=MARKUP, training=training)
    calibration = {"all": Reliability(*np.ones((3, 1)))}
    return Scorecard(
        name, "", 1, 0.3, accumulator.metrics(), {"micro_f1": np.ones(9)}, accumulator.curve(), calibration, counts
    )


def page_of(cards, **more):
    nothing = [None] * len(cards)
    return render(Report(split="dev", synthetic=True, cards=cards, tops=nothing, caveats=nothing, **more))


def test_codes_fall_into_log_bins_with_their_micro_f1():
    one = card("a", [0.4, 0.1, 0.9])
    bins = one.by_frequency(one.frequency_edges)
    assert bins.to_dict("index") == {
        0: {"codes": 2, "f1": 2 / 3, "f1_at_half": 0},
        9: {"codes": 1, "f1": 1, "f1_at_half": 1},
    }


def test_the_page_needs_nothing_else_and_shows_markup_as_text():
    whole, without = card(MARKUP, [0.9, 0.9, 0.9]), card("b", [0.1, 0.1, 0.9])
    pairs = [Contrast("regulariser", whole, without)]
    page = page_of([whole, without], ablations=pairs, regulariser=pairs)
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert [source.partition(",")[0] for source in sources] == ["data:image/svg+xml;base64"] * 5
    images = "".join(base64.b64decode(source.partition(",")[2]).decode() for source in sources)
    assert "<script>alert" not in page + images
    assert "alert($1$)" in images
    assert "<td>+50.00" in page
    assert "These encounters are synthetic" in page


def test_a_model_that_was_never_trained_and_finds_nothing_has_a_page():
    page = page_of([card("titles", [0, 0, 0], training=0)])
    assert "training frequency" not in page
    assert "428.0" in page
