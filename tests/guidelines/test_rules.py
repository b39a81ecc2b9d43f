from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.rulings import ClaimBuilder
from medcode_spark.codes.code_tree import node_of
from medcode_spark.codes.releases import Calendar, store_release
from medcode_spark.codes.titles import title_of
from medcode_spark.guidelines.site_practice import rules_not_followed
from medcode_spark.guidelines.tables import rows
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter, Evidence, Note
from medcode_spark.storage import Location


def claim_of(codes, *, text="", places=(), score=0.9, kind="linker", releases=None, system="ICD10CM", off=(), **facts):
    labels = [Code(system, code) for code in codes.split()]
    titles = list(map(title_of, labels))
    manifest = Manifest(kind=kind, systems=(system,), threshold=0.5, labels=labels, descriptions=titles, rules_off=off)
    passages = [tuple(Evidence("n", (place,)) for place in places)] * len(labels)
    return ClaimBuilder(manifest, Calendar.of(releases, [system])).decide(
        Encounter("e", (Note("n", text),), **facts),
        np.arange(len(labels)),
        np.full(len(labels), score, np.float32),
        [own[:1] for own in passages],
        lambda chosen: [passages[at] for at in chosen],
    )


def decide(codes, **options):
    return {one.code: one for one in claim_of(codes, **options).candidates}


def final(codes, **options):
    return " ".join(one.code for one in sorted(claim_of(codes, **options).assigned(), key=lambda one: one.rank))


def marked(text, code="R50.9", **options):
    """Each passage is between brackets."""
    plain, places = "", []
    for part in text.split("["):
        words, bracket, rest = part.partition("]")
        places += [(len(plain), len(plain + words))] * bool(bracket)
        plain += words + rest
    return " ".join(decide(code, text=plain, places=places, **options)[code].flags)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No [fever].", "negated"),
        ("She denies chills, cough or [fever].", "negated"),
        ("There was no evidence of\n[fever] overnight.", "negated"),
        ("[Fever]: no.", "negated"),
        ("[Pneumonia] was ruled out.", "negated"),
        ("Sin [fiebre] ni tos.", "negated"),
        ("Her mother had [diabetes].", "family_history"),
        ("Family history:\n[Diabetes], stroke.\n\nExam: well.", "family_history"),
        ("[Colon cancer] in his father.", "family_history"),
        ("No family history of [diabetes].", "negated"),
        ("No [fever]. Father with [fever].", "family_history"),
        ("No [fever] on arrival. Then [fever] to 39.", ""),
        ("No cough, but [fever].", ""),
        ("No cough. [Fever] since Monday.", ""),
        ("No cough\n[Fever] since Monday", ""),
        ("No improvement in her [fever].", ""),
        ("[Pneumonia] cannot be ruled out.", "uncertain"),
        ("[Sepsis], cultures were negative.", ""),
        ("Mother reports [fever].", ""),
        ("Family history: none.\nExam: [fever].", ""),
        ("[Linfoma no Hodgkin].", ""),
        ("Gram-negative [sepsis] and non-small cell cancer.", ""),
    ],
)
def test_a_code_is_left_out_only_if_all_its_evidence_is_denied_or_a_relatives(text, expected):
    assert marked(text) == expected


def test_a_code_for_family_history_may_rest_on_it():
    assert marked("Her mother had [diabetes].", "Z83.3") == ""


def test_a_window_of_text_goes_by_the_titles_words_in_it():
    assert marked("[No fever. She walked to the ward alone].", kind="mvc") == "negated"
    assert marked("[Fever. No rash, cough, chills or sweats].", kind="mvc") == ""
    assert marked("[He denies congestive heart failure].", "428.0", kind="mvc", system="ICD9CM") == "negated"


def test_a_code_that_is_left_out_keeps_its_score_and_evidence_and_says_why():
    found = decide("R50.9", text="No fever.", places=[(3, 8)])["R50.9"]
    assert (found.assigned, found.score, found.rank) == (False, pytest.approx(0.9), None)
    assert found.passages[0].evidence == Evidence("n", ((3, 8),))
    assert found.reason == "The note denies it (guideline I.A.19)."


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("I10 I50.22 N18.4 E11.9", "I13.0 I50.22 E11.22 N18.4"),
        ("I10 N18.6", "I12.0 N18.6"),
        ("I11.0", "I11.0 I50.9"),
        ("R65.21 N39.0 B96.20", "A41.51 N39.0 B96.20 R65.21"),
        ("I25.10 I20.0", "I25.110"),
        ("I50.9 I50.23", "I50.23"),
        ("J18.9 J69.0 R05.9 R50.9", "J69.0"),
        ("E11.9 E11.65", "E11.65"),
        ("G59 E11.41", "E11.41"),  # an Excludes1 note of the form "E08-E13 with .41"
        ("K81.0 K80.20", "K80.00"),
        ("I50", "I50.9"),
        ("W19.XXXA I10", "I10"),
        ("W19.XXXA S72.001A", "S72.001A W19.XXXA"),
        ("F02.80 G30.9", "G30.9 F02.80"),
    ],
)
def test_the_final_set(codes, expected):
    assert sorted(final(codes).split()) == sorted(expected.split())
    assert final(codes).split()[0] == expected.split()[0] or "E11.22" in expected


def test_every_change_has_a_reason_that_cites_a_guideline():
    claim = claim_of("I10 I50.9 I50.22 N18.4 R06.02")
    changed = {change.code.code for change in claim.changes}
    assert changed == {"I10", "I50.9", "R06.02", "I13.0"}
    assert all(("(guideline I." in (one.reason or "")) == (one.code in changed) for one in claim.candidates)


@pytest.mark.parametrize(("kind", "expected"), [("inpatient", "J18.9"), ("outpatient", ""), ("emergency", "")])
def test_an_uncertain_diagnosis_follows_the_encounters_class(kind, expected):
    assert final("J18.9", text="Probable pneumonia.", places=[(9, 18)], encounter_class=kind) == expected


def test_age_and_sex_come_from_the_tables_before_the_note():
    assert final("N40.0 Z00.129", text="A 70-year-old man.") == "N40.0"
    assert final("N40.0 Z00.129", text="A 70-year-old man.", sex="F", age=4.0) == "Z00.129"


def test_a_code_is_judged_by_its_own_dates(tmp_path):
    assert final("R05", discharged_on=date(2019, 5, 1)) == final("R05.9", discharged_on=date(2019, 5, 1)) == "R05"
    assert final("E11.A", discharged_on=date(2025, 3, 1)) == "E11.9"
    assert final("R05 E11.A", discharged_on=date(2150, 1, 1)) == "R05 E11.A"
    assert decide("I50", score=0.1)["I50"].flags == ("not_billable",)
    assert decide("R50", text="No fever.", places=[(3, 8)])["R50"].flags == ("negated", "not_billable")
    store_release(folder := Location.of(tmp_path), "ICD10CM", date(2019, 10, 1), ["I509"], [])
    assert final("I50.9 R05", discharged_on=date(2020, 9, 30), releases=folder) == "I50.9"


def test_a_rule_that_is_off_changes_nothing_and_other_systems_are_only_flagged():
    for options in ({"off": ("negated",)}, {"system": "mesh"}):
        found = decide("R50.9", text="No fever.", places=[(3, 8)], **options)["R50.9"]
        assert (found.assigned, found.flags, found.rank) == (True, ("negated",), 1)
    assert final("I10 I50.9", off=("hypertension",)) == "I10 I50.9"


def test_a_rule_goes_off_only_where_the_labels_go_against_it():
    denied, paired = claim_of("R50.9", text="No fever.", places=[(3, 8)]), claim_of("I10 I50.9")
    fever, combined = {Code("ICD10CM", "R50.9")}, {Code("ICD10CM", code) for code in ("I11.0", "I50.9")}
    assert rules_not_followed([(denied, fever)] * 5 + [(paired, combined)] * 5) == ("negated",)
    assert rules_not_followed([(denied, fever)] * 5 + [(denied, set())] * 6) == ()
    assert rules_not_followed([(denied, fever)] * 5 + [(paired, combined)] * 1000) == ()


def test_every_code_that_a_table_can_add_is_in_the_book():
    added = [row[1] for table in ("personal_history", "family_history") for row in rows(table)]
    added += [row[2] for table in ("combinations", "required_codes", "pregnancy") for row in rows(table)]
    plain = {code for code in added if code != "none" and "{" not in code}
    assert [code for code in sorted(plain) if not (node := node_of(code)) or node.children] == []


_COMMON = (
    "I10 I11.0 I12.9 I50.9 I50.23 N18.9 N18.6 E11.9 E11.65 E10.9 G62.9 D64.9 D62 J18.9 J44.9 J44.1 R05.9 R50.9 A41.9 "
    "R65.21 B96.20 N39.0 K80.20 K81.0 K92.2 K25.9 I25.10 I20.9 R07.9 W19.XXXA S72.001A F03.90 G30.9 I50 R11.0 R11.10"
)


@given(st.lists(st.sampled_from(_COMMON.split()), min_size=1, max_size=12, unique=True))
def test_any_final_set_is_billable_free_of_conflicts_and_ranked_from_one(codes):
    assigned, calendar = claim_of(" ".join(codes)).assigned(), Calendar()
    assert all(calendar.billable(one.label, None) for one in assigned)
    assert not any(calendar.excludes1(one.label, other.label, None) for one in assigned for other in assigned)
    assert sorted(one.rank for one in assigned) == list(range(1, len(assigned) + 1))
