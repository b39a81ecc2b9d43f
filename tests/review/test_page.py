"""The review page in a browser. The tests share two servers, and each decides on encounters of its own."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from medcode_spark import commands
from medcode_spark.cli.main import main
from medcode_spark.errors import MedcodeError
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.tables import Tables
from medcode_spark.review.server import ReviewServer
from medcode_spark.training.datasets.labels import training_codes
from tests.support.lakehouse import rows
from tests.support.ward import COMBINED, DENIED, MARKUP, SYMPTOM, ingest

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def lake(ward, tmp_path_factory):
    return shutil.copytree(ward, tmp_path_factory.mktemp("review") / "lake")


@contextmanager
def serving(spark, lake, reviewer):
    with commands.review_server(spark, lake, reviewer=reviewer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def alice(spark, lake):
    with serving(spark, lake, "alice") as server:
        yield server


@pytest.fixture(scope="module")
def bob(spark, lake):
    with serving(spark, lake, "bob") as server:
        yield server


@pytest.fixture
def decided(spark, lake):
    query = "SELECT code, decision, reviewer FROM reviewed_codes WHERE encounter_id = '{}'"
    return lambda stay: set(rows(spark, lake, query.format(stay)))


def open_stay(page, server, stay):
    page.goto(server.url)
    page.select_option("#show", "all")
    page.fill("#find", stay)
    page.locator("#rows tr", has=page.get_by_role("cell", name=stay, exact=True)).first.wait_for()
    expect(page.locator("#count")).to_contain_text("1 to")
    page.locator("#rows td:first-child").get_by_text(stay, exact=True).click()
    expect(page.locator("#heading")).to_have_text(f"Encounter {stay}")
    return page


def code(page, text):
    return page.locator("#codes li", has_text=text)


def press(page, text, keys):
    code(page, text).click()
    page.keyboard.type(keys)
    expect(page.locator("#status")).to_have_text("Saved")


def test_the_server_admits_only_its_own_page(spark, lake, alice, capfd):
    def reply(path, body=None, **headers):
        connection = HTTPConnection(*alice.server_address)
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse()

    token = f"?token={alice.token}"
    assert alice.server_address[0] == "127.0.0.1"
    assert {reply("/").status, reply("/nothing").status, reply("/encounter?token=%C3%A9", b"{}").status} == {403}
    assert reply(f"/{token}", Host="rebound.invalid").status == 403
    assert reply(f"/worklist{token}", b"{}", Origin="http://elsewhere.invalid").status == 403
    assert reply(f"/nothing{token}").status == 404
    assert reply(f"/decide{token}", b"[").status == 400
    assert reply(f"/worklist{token}", json.dumps({"find": "a" * 10_000})).status == 413
    unknown = {"encounter_id": "1", "system": "ICD9CM", "code": "=1+1", "decision": "add"}
    assert reply(f"/decide{token}", json.dumps(unknown)).status == 400
    for answer in (reply("/"), reply(f"/{token}")):
        assert (answer.getheader("Cache-Control"), answer.getheader("X-Frame-Options")) == ("no-store", "DENY")
    assert alice.token not in "".join(capfd.readouterr())
    with pytest.raises(MedcodeError, match="Give another --port"):
        ReviewServer(alice.session, alice.port)
    with pytest.raises(MedcodeError, match="beside another job"):
        commands.erase(spark, lake, "1")


def test_the_static_file_shows_the_final_set_in_order_with_reasons(lake, page, tmp_path):
    main(["review", "--encounter", "1", "--output", str(tmp_path / "a.html"), "--lakehouse", str(lake)])
    page.goto((tmp_path / "a.html").as_uri())
    expect(page.locator(".final li b")).to_have_text(["I11.0", "I50.9", "30233N1"])
    expect(page.locator("li", has=page.locator(".principal"))).to_contain_text(COMBINED)
    expect(page.locator(".leftOut .reason")).to_have_text([DENIED, SYMPTOM])
    expect(code(page, "R06.02")).to_contain_text("integral symptom")
    expect(code(page, "E11.9").locator(".tag")).to_have_text("billed, little support")
    expect(code(page, "J45.909")).to_be_hidden()
    code(page, "I50.9").click()
    expect(page.locator("mark.current")).to_be_in_viewport()
    expect(page.locator("mark.current")).to_have_text("heart failure")
    assert page.locator("#notes div").text_content().startswith(MARKUP)
    assert page.locator("#notes img, #notes b").count() == 0
    assert (page.title(), (tmp_path / "a.html").stat().st_mode & 0o77) == ("medcode review", 0)

    page.set_viewport_size({"width": 375, "height": 667})
    assert code(page, "I50.9").locator("span").first.bounding_box()["width"] > 200
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_review_by_keyboard_is_stored_with_what_was_seen(spark, lake, alice, page, decided):
    open_stay(page, alice, "3").keyboard.type("a/essential hypertension\n")
    expect(page.locator(".final li", has_text="I10")).to_contain_text("added by alice")
    press(page, "E11.9", "r")
    assert decided("3") == {("I11.0", "accept", "alice"), ("I10", "add", "alice"), ("E11.9", "reject", "alice")}
    seen = "SELECT count(*) FROM decisions JOIN coded_encounters USING (encounter_id, run_id, model_digest, input_hash)"
    assert rows(spark, lake, f"{seen} WHERE encounter_id = '3'") == [(3,)]
    labels = training_codes(Tables(spark, Lakehouse.at(lake)).snapshot([]), use_decisions=True)
    assert {row.code for row in labels.where("encounter_id = '3'").collect()} == {"I11.0", "I50.9", "I10"}


def test_two_reviewers_see_a_clash_and_undo_only_their_own(alice, bob, new_page, decided):
    press(open_stay(new_page(), alice, "4"), "I11.0", "a")
    page = open_stay(new_page(), bob, "4")
    expect(code(page, "I11.0")).to_contain_text("accepted by alice")
    press(page, "I11.0", "ur")
    expect(code(page, "I11.0")).to_contain_text("reviewers disagree")
    assert decided("4") == {("I11.0", "reject", "bob")}
    press(page, "I11.0", "u")
    expect(page.locator(".final .accept.tag")).to_have_text("accepted by alice")
    assert decided("4") == {("I11.0", "accept", "alice")}


def test_undo_is_for_the_last_decision_and_a_click_decides_once(alice, page, decided):
    press(open_stay(page, alice, "5"), "I50.9", "a")
    press(page, "I11.0", "ruu")
    page.locator("#accept").dblclick()
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Saved")
    assert decided("5") == {("I50.9", "accept", "alice"), ("I11.0", "accept", "alice")}


def test_decisions_made_during_a_reload_stay(alice, page):
    page.goto(alice.url)
    with page.expect_response(lambda response: "/reload" in response.url):
        open_stay(page, alice, "6").click("#reload")
        page.keyboard.type("aa")
    expect(page.locator("#status")).to_have_text("Reloaded")
    page.reload()
    expect(page.locator("#codes .tag.accept")).to_have_count(2)
    page.keyboard.press("Escape")
    expect(page.locator("#rows .tag.accept")).to_have_text("I11.0")


def test_every_failed_save_is_named_and_taken_back(alice, page):
    open_stay(page, alice, "7").route("**/decide*", lambda route: route.abort())
    page.keyboard.type("aa")
    expect(page.locator("#errors p")).to_contain_text(["I11.0 of encounter 7", "I50.9 of encounter 7"])
    expect(page.locator("#status")).to_have_text("Not all saved")
    expect(page.locator("#codes .tag.accept")).to_have_count(0)


def test_adding_a_code_to_a_stay_billed_in_icd9(alice, page, decided):
    open_stay(page, alice, "2")
    expect(page.locator("#warning")).to_contain_text("different ICD revisions")
    expect(page.locator("#codes .missed")).to_have_count(0)
    page.keyboard.type("/96.71\n")
    expect(code(page, "96.71")).to_contain_text("added by alice")
    page.keyboard.press("/")
    for text, said in (("zzzz", "No code matches."), ("250", " more. ")):
        page.fill("#search", text)
        expect(page.locator("#more")).to_contain_text(said)
    page.keyboard.press("Enter")
    expect(code(page, "heading, not billable").locator("b")).to_have_text("250")
    expect(page.locator("#status")).to_have_text("Saved")
    assert decided("2") == {("96.71", "add", "alice"), ("250", "add", "alice")}


def test_next_crosses_pages_and_skips_nobody_as_finished_encounters_leave(alice, page):
    page.goto(alice.url)
    page.fill("#find", "J18")
    expect(page.locator("#count")).to_have_text("1 to 50 of 60")
    page.locator("#rows tr", has_text="149").click()
    press(page, "J18.9", "aa")
    page.keyboard.press("n")
    expect(page.locator("#heading")).to_have_text("Encounter 150")
    page.keyboard.press("n")
    expect(page.locator("#heading")).to_have_text("Encounter 151")
    page.keyboard.press("Escape")
    expect(page.locator("#count")).to_have_text("51 to 59 of 59")
    expect(page.locator("#rows [aria-selected=true] td").first).to_have_text("151")
    page.click("#earlier")
    expect(page.locator("#rows td:first-child").last).to_have_text("150")


def test_the_browsers_own_keys(alice, page):
    open_stay(page, alice, "8").reload()
    expect(page.locator("#heading")).to_have_text("Encounter 8")
    code(page, "I26.99").click()
    page.keyboard.press("PageDown")
    assert page.locator("#notes").evaluate("pane => pane.scrollTop") > 300
    page.go_back()
    expect(page.locator("#find")).to_have_value("8")
    expect(page.locator("#rows [aria-selected=true] td").first).to_have_text("8")
    assert page.url == alice.url


@pytest.mark.slow
def test_amended_notes_and_decisions_on_their_old_text_are_marked(spark, lake, alice, page, tmp_path):
    ingest(spark, lake, tmp_path, {"9": "Amended."})
    open_stay(page, alice, "9")
    expect(page.locator("#warning")).to_contain_text("has changed since the page read it")
    press(page, "I11.0", "a")
    page.click("#reload")
    expect(page.locator("#notes div")).to_have_text("Amended.")
    press(page, "I50.9", "a")
    expect(page.locator("#codes .tag.accept")).to_have_text(
        ["accepted by alice, on superseded text", "accepted by alice"]
    )
