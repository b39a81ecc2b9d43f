"""The facts of an encounter that the guidelines need, from the tables."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

# What the guidelines know of an encounter beside its notes, in the order of `Encounter`'s fields.
FACTS = {"discharged_on": "date", "age": "double", "sex": "string", "encounter_class": "string"}


def with_facts(encounters: DataFrame, patients: DataFrame) -> DataFrame:
    """Adds the columns of `FACTS`, and `facts_hash`, which changes when the guidelines could decide otherwise."""
    began = F.to_date(F.coalesce("started_at", "ended_at"))
    years = F.months_between(began, F.to_date("born_at")) / 12
    initial = F.upper(F.substring("sex", 1, 1))
    known = encounters.join(patients.select("patient_id", "sex", "born_at"), "patient_id", "left").withColumns(
        {
            "discharged_on": F.to_date(F.coalesce("ended_at", "started_at")),
            "age": F.when(years >= 0, years),
            "sex": F.when(initial.isin("F", "M"), initial),
        }
    )
    # Codes come and go only on the first day of a quarter.
    facts = F.to_json(F.struct(F.trunc("discharged_on", "quarter").alias("quarter"), "age", "sex", "encounter_class"))
    return known.drop("born_at").withColumn("facts_hash", F.hex(F.xxhash64(facts)))
