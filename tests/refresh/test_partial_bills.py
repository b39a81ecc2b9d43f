from medcode_spark import commands
from tests.support.fhir import about, coded, concept, write_export
from tests.support.lakehouse import rows


def test_an_incremental_fhir_export_adds_and_withdraws_only_the_codes_that_it_names(spark, tmp_path):
    def ingest(day, *resources):
        commands.ingest_fhir(spark, tmp_path / "lake", write_export(tmp_path / day, *resources))
        return rows(spark, tmp_path / "lake", "SELECT code, rank FROM billed_codes ORDER BY 1")

    stay = about("Encounter", "e", diagnosis=[{"condition": {"reference": "Condition/1"}, "rank": 1}])
    pneumonia, cough = coded("Condition", "1", "J18.9"), coded("Condition", "3", "R05.9")
    bill = ingest("monday", stay, pneumonia, coded("Condition", "2", "I10"))
    assert bill == [("I10", None), ("J18.9", 1)]
    assert ingest("tuesday", pneumonia, cough) == [*bill, ("R05.9", None)]
    assert ingest("wednesday", cough | {"verificationStatus": concept("refuted")}) == bill
