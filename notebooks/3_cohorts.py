# Databricks notebook source
# MAGIC %md
# MAGIC # Cohorts and chart review
# MAGIC Run the quick start first: this uses its **synthetic** lakehouse.

# COMMAND ----------

import matplotlib.pyplot as plt
import pandas as pd

import medcode_spark as medcode
from medcode_spark import commands

LAKEHOUSE = "./medcode-notebooks"
spark = medcode.get_session()
definition = {
    "name": "adults-with-heart-failure",
    "source": "either",
    "age": {"min": 18},
    "include": [{"charlson": "congestive_heart_failure"}],
    "exclude": [{"codes": {"ICD9CM": ["250*"]}, "window": {"before": 365}}],
}
cohort = commands.build_cohort(spark, LAKEHOUSE, definition)
cohort.members.show(5, truncate=100)

# COMMAND ----------

attrition = pd.DataFrame(cohort.summary.attrition)
attrition[::-1].plot.barh(x="step", y="patients", legend=False, ylabel="", xlabel="Synthetic patients left")
plt.show()

# COMMAND ----------

# MAGIC %md How far the suggestions agree with the bills, and which encounters could not be checked.

# COMMAND ----------

print(cohort.summary.validity["include 1"])
print(pd.DataFrame(cohort.summary.coverage))

# COMMAND ----------

# MAGIC %md Draw members for chart review, and read the first.

# COMMAND ----------

drawn = cohort.sample(20, seed=1).collect()
chart = medcode.chart(spark, LAKEHOUSE, drawn[0].encounter_id)
chart  # noqa: B018

# COMMAND ----------

chart.accept("428.0")
medcode.sql(spark, LAKEHOUSE, "SELECT encounter_id, code, decision, reviewer FROM reviewed_codes").show()
