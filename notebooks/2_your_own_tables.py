# Databricks notebook source
# MAGIC %md
# MAGIC # Train on your own tables
# MAGIC Maps three tables, holds out the latest patients, and compares two recipes on them.
# MAGIC The first cell makes **synthetic** tables from the quick start's. Put yours in their place.

# COMMAND ----------

from datetime import date

import matplotlib.pyplot as plt
import pandas as pd

import medcode_spark as medcode
from medcode_spark import commands

QUICK_START, LAKEHOUSE = "./medcode-notebooks", "./medcode-own-tables"
spark = medcode.get_session()
for view, query in {
    "my_notes": "SELECT note_id AS document, encounter_id AS stay, text AS body FROM notes",
    "my_stays": "SELECT encounter_id AS stay, patient_id AS mrn, ended_at AS discharged FROM encounters",
    "my_codes": "SELECT encounter_id AS stay, code FROM billed_codes WHERE system = 'ICD9CM'",
}.items():
    medcode.sql(spark, QUICK_START, query).where("stay IS NOT NULL").createOrReplaceTempView(view)

# COMMAND ----------

mapping = {
    "name": "synthetic",  # this name labels every result as synthetic, so change it for real tables
    "notes": {"table": "my_notes", "note_id": "document", "encounter_id": "stay", "text": "body"},
    "encounters": {"table": "my_stays", "encounter_id": "stay", "patient_id": "mrn", "ended_at": "discharged"},
    "billed_codes": {"table": "my_codes", "encounter_id": "stay", "code": "code", "system": "ICD9CM"},
}
print(medcode.ingest_table(spark, LAKEHOUSE, mapping).files)
print(commands.split(spark, LAKEHOUSE, dev_from=date(2106, 1, 1), test_from=date(2108, 1, 1)))

# COMMAND ----------

small = {"dimensions": 32, "filters": 32, "kernel_sizes": [3, 5], "learning_rate": 0.005, "max_epochs": 6}
medcode.train(spark, LAKEHOUSE, "flat-svm", name="baseline")
medcode.train(spark, LAKEHOUSE, "mvc-rlda", name="own", settings=small)
results = commands.compare(spark, LAKEHOUSE, ["baseline", "own"], split="test")
print("The whole report is in", results[0].report)

# COMMAND ----------

scores = pd.DataFrame({result.model: result.metrics for result in results})
scores.loc[["micro_f1", "macro_f1", "map"]].plot.bar(rot=0, ylim=(0, 1), title="Synthetic patients of a later period")
plt.show()
