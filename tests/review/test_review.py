import json
import shutil
import threading
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.training.datasets.labels import training_codes
from tests.support.lakehouse import rows
from tests.support.mimic import note, write_export

MARKUP = "😀😀 </script><img src=x onerror=\"document.title='run'\"><b>bold</b> {{ 7 * 7 }}\r\n"
TEXT = MARKUP + "\n" * 200 + "Known congestive heart failure."
STAY = "<i>1</i>"
DECISIONS = "SELECT code, decision, reviewer FROM reviewed_codes"
expect.set_options(timeout=60_000)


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


@pytest.fixture
def page():
    """Fails the test on a script's error, a breach of the page's policy, or a request that leaves this machine."""
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda one: one.url.startswith(("http://127.0.0.1:", "file:")) or problems.append(one.url))
        yield page
    assert problems == []


def shows_the_stay_as_text(page):
    page.locator("#codes li", has_text="428.0").click()
    expect(page.locator("mark.current").first).to_be_in_viewport()
    assert "heart" in "".join(page.locator("mark.chosen").all_text_contents())
    assert page.locator("#notes div").text_content().startswith(MARKUP)
    assert page.locator("#notes img, #notes b, i").count() == 0


def status_of(url, body=None, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(url, body, headers)).status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.mark.browser
def test_a_review_by_keyboard(spark, lake, page, unlikely):
    with commands.review_server(spark, lake, reviewer="lead") as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root, _, token = server.url.partition("?")
        assert server.server_address[0] == "127.0.0.1"
        assert {status_of(root), status_of(f"{root}encounter?token=%C3%A9", b"{}")} == {403}
        assert status_of(server.url, Host="rebound.invalid") == 403
        assert status_of(f"{root}decide?{token}", b"[") == 400
        unknown = {"encounter_id": STAY, "system": "ICD9CM", "code": "=1+1", "decision": "add"}
        assert status_of(f"{root}decide?{token}", json.dumps(unknown).encode()) == 400
        with pytest.raises(MedcodeError, match="beside another job"):
            commands.erase(spark, lake, "1")

        page.goto(server.url)
        page.get_by_role("button", name="Encounter", exact=True).click()
        expect(page.locator("#rows td").first).to_have_text(STAY)
        page.keyboard.type(f"/{STAY}\n")
        expect(page.locator("#rows tr")).to_have_count(1)
        expect(page.locator("#rows .missed", has_text="428.0")).to_be_visible()
        expect(page.locator("#rows .doubt")).to_have_text(unlikely)
        page.keyboard.press("Enter")
        shows_the_stay_as_text(page)
        expect(page.locator("#codes li", has_text="001.0")).to_contain_text("the model lacks this code")
        page.keyboard.type("a" + "j" * 15 + "ru/cholera el tor\n")
        expect(page.locator("#codes li", has_text="001.1")).to_contain_text("added")
        page.locator("#codes li", has_text=unlikely).click()
        page.keyboard.press("r")
        expect(page.locator("#status")).to_have_text("Saved")
        server.shutdown()
    assert set(rows(spark, lake, DECISIONS)) == {
        ("001.1", "add", "lead"),
        (unlikely, "reject", "lead"),
        ("428.0", "accept", "lead"),
    }
    seen = "SELECT count(*) FROM decisions JOIN coded_encounters USING (encounter_id, run_id, model_digest, input_hash)"
    assert rows(spark, lake, seen) == [(5,)]
    labels = training_codes(Tables(spark, Lakehouse.at(lake)).snapshot([]), use_decisions=True)
    assert {row.code for row in labels.where(labels.encounter_id == STAY).collect()} == {"001.0", "001.1", "428.0"}


@pytest.mark.browser
def test_the_static_file(spark, marked_up, page, tmp_path):
    main(["review", "--encounter", STAY, "--output", str(tmp_path / "a.html"), "--lakehouse", str(marked_up)])
    page.goto((tmp_path / "a.html").as_uri())
    shows_the_stay_as_text(page)
    assert (page.title(), (tmp_path / "a.html").stat().st_mode & 0o77) == ("medcode review", 0)


@pytest.mark.slow
@pytest.mark.browser
def test_a_notebook_decides_on_what_it_saw_and_the_decision_outlives_a_recoding(spark, lake, page, tmp_path):
    chart = medcode.chart(spark, lake, STAY, reviewer="analyst")
    page.set_content(chart._repr_html_())
    shows_the_stay_as_text(page.frame_locator("iframe"))
    assert "heart" in " ".join(chart.codes.set_index("code").evidence["428.0"])
    assert "heart" not in repr(chart)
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
