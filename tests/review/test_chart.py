"""The notebook chart, on the results of a trained model."""

import shutil

import pytest
from playwright.sync_api import expect

import medcode_spark as medcode
from medcode_spark.errors import MedcodeError
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export
from tests.support.ward import MARKUP

TEXT = MARKUP + "\n" * 200 + "Known congestive heart failure."
STAY = "<i>1</i>"


@pytest.fixture(scope="module")
def unlikely(trained, tmp_path_factory):
    """The diagnosis that the model least sees in `TEXT`."""
    (file := tmp_path_factory.mktemp("note") / "a.txt").write_bytes(TEXT.encode())
    ((_, found),) = medcode.suggest(trained[1].path, [file], min_score=0)
    return [one.code for one in found if one.system == "ICD9CM"][-1]


@pytest.fixture(scope="module")
def marked_up(spark, clean, unlikely, tmp_path_factory):
    """One more stay, whose note shows heart failure and whose bill has the unlikely code and cholera."""
    folder = tmp_path_factory.mktemp("review")
    lake, bill = shutil.copytree(clean[0], folder / "lake"), [(1, STAY, 1, unlikely), (1, STAY, 2, "0010")]
    medcode.ingest_mimic3(spark, lake, write_export(folder / "export", [note(1, 1, STAY, TEXT)], bill))
    medcode.code(spark, lake, "small")
    return lake


@pytest.fixture
def lake(marked_up, tmp_path):
    return shutil.copytree(marked_up, tmp_path / "lake")


def shows_the_stay_as_text(page):
    page.locator("#codes li", has_text="428.0").click()
    expect(page.locator("mark.current").first).to_be_in_viewport()
    assert "heart" in "".join(page.locator("mark.chosen").all_text_contents())
    assert page.locator("#notes div").text_content().startswith(MARKUP)
    assert page.locator("#notes img, #notes b, i").count() == 0


@pytest.mark.slow
@pytest.mark.browser
def test_a_notebook_decides_on_what_it_saw_and_the_decision_outlives_a_recoding(spark, lake, page, tmp_path):
    chart = medcode.chart(spark, lake, STAY, reviewer="analyst")
    page.set_content(chart._repr_html_())
    shows_the_stay_as_text(page.frame_locator("iframe"))
    assert "heart" in " ".join(chart.codes.set_index("code").evidence["428.0"])
    assert "heart" not in repr(chart)
    assert chart.codes.set_index("code").model_lacks_it["001.0"]
    first = rows(spark, lake, "SELECT run_id FROM coded_encounters WHERE patient_id = '1'")

    medcode.ingest_mimic3(spark, lake, write_export(tmp_path / "export", [note(1, 1, STAY, "Fell at home. " * 40)]))
    assert medcode.chart(spark, lake, STAY).codes.evidence.map(len).sum() == 0
    medcode.code(spark, lake, "small")
    chart.accept("4280")
    with pytest.raises(MedcodeError, match=r"ICD9CM 401\.9 or ICD9Proc 40\.19"):
        chart.add("4019")
    assert rows(spark, lake, "SELECT run_id FROM decisions") == first
    assert medcode.chart(spark, lake, STAY).codes.set_index("code").decision["428.0"] == "accept"
    with pytest.raises(MedcodeError, match="No encounter has that id"):
        medcode.chart(spark, lake, "' OR 1=1 --")
