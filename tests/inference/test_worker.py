import dataclasses

from hypothesis import given
from hypothesis import strategies as st

from medcode_spark.coders.model import Model
from medcode_spark.inference.pending import split_into_parts
from medcode_spark.inference.worker import Options, code_batch
from medcode_spark.records import Case, Encounter, Note
from medcode_spark.text.out_of_vocabulary import profile_of
from tests.support.models import save_random_mvc


def test_an_encounter_that_raises_fails_alone_and_its_text_is_not_kept(tmp_path):
    model = Model.load(save_random_mvc(tmp_path))

    class Fragile:
        def score(self, encounters):
            for encounter in encounters:
                if "Zorblatt" in encounter.notes[0].text:
                    raise ValueError(encounter.notes[0].text)
            return model.coder.score(encounters)

    encounters = [Encounter("", (Note("n", text),)) for text in ("fever", "Mr Zorblatt", "...", "cough")]
    outcomes = code_batch(dataclasses.replace(model, coder=Fragile()), encounters, Options(0.01))
    assert [outcome.status for outcome in outcomes] == ["coded", "failed", "no_text", "coded"]
    assert outcomes[1] == ("failed", "ValueError", (), (), (), (), (), None, "[]", None, None)
    assert outcomes[3] == code_batch(model, encounters[3:], Options(0.01))[0]


def test_text_in_another_language_is_refused_and_a_short_or_familiar_one_is_not(tmp_path):
    english = "The patient was admitted with fever and cough, and then went into renal failure. " * 4
    spanish = "El paciente ingresa por fiebre y tos de una semana, y luego presenta un fallo renal agudo. " * 4
    notes = {str(patient): Note("n", f"{english} Zorblatt{patient}") for patient in range(5)}
    profile = profile_of([Case(Encounter(patient, (note,)), patient) for patient, note in notes.items()], 3)
    assert "zorblatt0" not in profile.words
    model = Model.load(save_random_mvc(tmp_path))
    model = dataclasses.replace(model, manifest=model.manifest.model_copy(update={"profile": profile}))
    encounters = [Encounter("", (Note("n", text),)) for text in (spanish, english, "fiebre alta")]
    refused, read, short = code_batch(model, encounters, Options(0, refuse_unreadable=True))
    assert (refused.status, refused.error, refused.code) == ("unreadable", "89% of its words are unknown", ())
    assert (read.status, read.words, read.unknown_words, short.status) == ("coded", 40, 0, "coded")
    assert code_batch(model, encounters, Options(0))[0].status == "coded"


@given(st.dictionaries(st.integers(0, 50), st.integers(0, 100)), st.integers(1, 300))
def test_parts_cover_each_bucket_once(sizes, limit):
    parts = list(split_into_parts(sizes, limit))
    assert all(sum(part.first <= bucket <= part.last for part in parts) == 1 for bucket in sizes)
    assert sum(part.chars for part in parts) == sum(sizes.values())
