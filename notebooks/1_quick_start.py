# Databricks notebook source
# MAGIC %md
# MAGIC # Quick start
# MAGIC Loads a **synthetic** hospital, trains a coder and codes every stay. Install the wheel on the cluster first.
# MAGIC On Databricks, set `LAKEHOUSE` to a `catalog.schema` that has a volume named `medcode`.

# COMMAND ----------

import matplotlib.pyplot as plt

import medcode_spark as medcode
from medcode_spark import commands
from medcode_spark.lakehouse.place import Lakehouse

LAKEHOUSE = "./medcode-notebooks"
spark = medcode.get_session()
export = f"{Lakehouse.at(LAKEHOUSE).files}/synthetic-export"
commands.synth(export, admissions=600, codes=15, words=80, vocabulary=300)
medcode.ingest_mimic3(spark, LAKEHOUSE, export)

# COMMAND ----------

small = {"dimensions": 32, "filters": 32, "kernel_sizes": [3, 5], "learning_rate": 0.005, "max_epochs": 6}
medcode.train(spark, LAKEHOUSE, "mvc-rlda", name="quick", settings=small)
print(medcode.code(spark, LAKEHOUSE, "quick").coded, "encounters coded")

# COMMAND ----------

counts = medcode.sql(
    spark,
    LAKEHOUSE,
    """SELECT code, count_if(assigned) AS suggested, count(billed_codes.rank) AS billed
    FROM suggestions FULL JOIN billed_codes USING (encounter_id, system, code) GROUP BY code ORDER BY billed""",
).toPandas()
counts.plot.barh(x="code", xlabel="Encounters", title="Synthetic hospital")
plt.show()

# COMMAND ----------

# MAGIC %md One stay that the model never saw. Choose a code to see its evidence.

# COMMAND ----------

stay = medcode.sql(spark, LAKEHOUSE, "SELECT min(encounter_id) FROM encounters WHERE split = 'test'").collect()[0][0]
medcode.chart(spark, LAKEHOUSE, stay)
