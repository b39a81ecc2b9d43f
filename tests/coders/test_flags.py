from datetime import date

import numpy as np
import pytest

from medcode_spark.coders.flags import Flagger
from medcode_spark.codes import tabular
from medcode_spark.codes.ranges import place_of
from medcode_spark.codes.releases import Calendar, store_release
from medcode_spark.codes.titles import title_of
from medcode_spark.errors import InputError
from medcode_spark.manifest import Manifest
from medcode_spark.records import Code, Encounter, Evidence, Note
from medcode_spark.sources.release_files import read_release
from medcode_spark.storage import Location


def flags_of(codes, *, text="", places=(), day=None, assigned=True, kind="linker", releases=None):
    labels = [Code("ICD10CM", code) for code in codes.split()]
    titles = list(map(title_of, labels))
    manifest = Manifest(kind=kind, systems=("ICD10CM",), threshold=0.5, settings={}, labels=labels, descriptions=titles)
    passages = [tuple(Evidence("n", (place,)) for place in places)] * len(labels)
    return Flagger(manifest, Calendar.of(releases, ["ICD10CM"])).flags(
        Encounter("e", (Note("n", text),), day),
        np.arange(len(labels)),
        np.broadcast_to(assigned, len(labels)),
        [own[:1] for own in passages],
        lambda chosen: [passages[at] for at in chosen],
    )


def marked(text, code="R50.9", **options):
    """Each passage is between brackets."""
    plain, places = "", []
    for part in text.split("["):
        words, bracket, rest = part.partition("]")
        places += [(len(plain), len(plain + words))] * bool(bracket)
        plain += words + rest
    return " ".join(flags_of(code, text=plain, places=places, **options)[0])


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
        ("No family history of [diabetes].", "family_history negated"),
        ("No [fever]. Father with [fever].", "family_history negated"),
        ("No [fever] on arrival. Then [fever] to 39.", ""),
        ("No cough, but [fever].", ""),
        ("No cough. [Fever] since Monday.", ""),
        ("No cough\n[Fever] since Monday", ""),
        ("No improvement in her [fever].", ""),
        ("[Pneumonia] cannot be ruled out.", ""),
        ("[Sepsis], cultures were negative.", ""),
        ("Mother reports [fever].", ""),
        ("Family history: none.\nExam: [fever].", ""),
        ("[Linfoma no Hodgkin].", ""),
        ("Gram-negative [sepsis] and non-small cell cancer.", ""),
    ],
)
def test_a_code_is_flagged_only_if_all_its_evidence_is_denied_or_a_relatives(text, expected):
    assert marked(text) == expected


def test_a_code_for_family_history_may_rest_on_it():
    assert marked("Her mother had [diabetes].", "Z83.3") == ""


def test_a_window_of_text_goes_by_the_titles_words_in_it():
    assert marked("[No fever. She walked to the ward alone].", kind="mvc") == "negated"
    assert marked("[Fever. No rash, cough, chills or sweats].", kind="mvc") == ""


@pytest.mark.parametrize(
    ("codes", "conflicting"),
    [
        ("E10.9 I10 E11.65", [True, False, True]),  # inherited from the categories
        ("A09 K52.9", [True, True]),
        ("E11.9 E11.65", [False, False]),
        ("G58.7 G59 E11.41 E11.9", [False, True, True, False]),  # "E08-E13 with .41"
    ],
)
def test_excludes1(codes, conflicting):
    assert ["excludes1" in flags for flags in flags_of(codes)] == conflicting
    assert not any(flags_of(codes, assigned=np.arange(len(conflicting)) == 0))


def test_billable_goes_by_the_release_in_force_on_the_day(tmp_path):
    def unbillable(day, releases=None):
        codes = "I50 I50.9 R51 E66.8 E66.811"
        found = flags_of(codes, day=day, assigned=False, releases=releases)
        return " ".join(code for code, flags in zip(codes.split(), found, strict=True) if flags == ("not_billable",))

    assert unbillable(date(2024, 9, 30)) == "I50 R51 E66.811"
    assert unbillable(date(2025, 1, 1)) == "I50 R51"  # between two releases, either will do
    assert unbillable(date(2026, 4, 1)) == unbillable(None) == "I50 R51 E66.8"
    store_release(folder := Location.of(tmp_path), "ICD10CM", date(2019, 10, 1), ["R51", "I509", "E668"], [])
    assert unbillable(date(2020, 9, 30), folder) == "I50 E66.811"
    calendars = [Calendar.of(own, ["ICD10CM"]) for own in (None, folder)]
    assert len({calendar.key(date(2020, 1, 1)) for calendar in calendars}) == 2
    assert len({calendar.key(date(2024, 1, 1)) for calendar in calendars}) == 1
    assert {calendar.key(None) for calendar in calendars} == {None}


def test_categories_sort_as_the_tabular_list_has_them():
    names = [node.findtext("name") for node in tabular.built_in().iterfind("chapter/section/diag")]
    names = [name for name in names if not name.startswith("U")]  # the last chapter, out of the alphabet's order
    assert sorted(names, key=lambda name: place_of("ICD10CM", name)) == names


def test_an_order_file_and_a_wrong_system(tmp_path):
    lines = [f"0000{number} {code:7} {number - 1} {'Short':60} Cholera" for number, code in ((1, "A00"), (2, "A000"))]
    (tmp_path / "order.txt").write_text("\r\n".join(lines))
    entries, _ = read_release(Location.of(tmp_path / "order.txt"), "ICD10CM")
    assert {code.code: entry[:2] for code, entry in entries.items()} == {
        "A00": ("Cholera", False),
        "A00.0": ("Cholera", True),
    }
    with pytest.raises(InputError, match=r"line 1: .* Check --system"):
        read_release(Location.of(tmp_path / "order.txt"), "ICD9CM")


@pytest.mark.parametrize(
    ("name", "system", "billable"),
    [
        ("icd10cm-order-Jan-2021.csv.gz", "ICD10CM", 72_621),
        ("icd10cm-codes-2024.txt.gz", "ICD10CM", 74_044),
        ("icd10c-tabular-April-1-2026.xml.gz", "ICD10CM", 74_719),
        ("CMS32_DESC_LONG_DX.txt", "ICD9CM", 14_567),
    ],
)
def test_real_releases(shared, name, system, billable):
    entries, _ = read_release(Location.of(shared / "data/icd" / name), system)
    assert sum(entry.billable for entry in entries.values()) == billable
