"""The main job on a real Spark Connect server. A process has one kind of session, so this is its own."""

import json
import sys

from pyspark.sql import SparkSession

import medcode_spark as medcode
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.session import local_settings

files, export, model = sys.argv[1:]
settings = {key: value for key, value in local_settings().items() if key != "spark.master"}
settings |= {"spark.connect.grpc.binding.address": "127.0.0.1"}
spark = SparkSession.builder.config(map=settings).remote("local[2]").getOrCreate()
spark.sql("CREATE SCHEMA coding").collect()
lakehouse = Lakehouse.at("spark_catalog.coding", files=files)
counts = []
spark.sql("SELECT 6 AS id, 200 AS stay, '😀😀 cough' AS body").write.format("delta").saveAsTable("coding.amended")
amended = {"notes": {"table": "spark_catalog.coding.amended", "note_id": "id", "encounter_id": "stay", "text": "body"}}
for ingest, source in ((medcode.ingest_mimic3, export), (medcode.ingest_table, amended)):
    ingest(spark, lakehouse, source)
    counts.append(medcode.code(spark, lakehouse, model).coded)
statuses = dict(spark.sql("SELECT encounter_id, status FROM coding.coded_encounters").collect())
spans = medcode.sql(spark, lakehouse, "SELECT DISTINCT inline(evidence) FROM suggestions WHERE encounter_id = '200'")
definition = {"name": "a", "source": "either", "min_score": 1, "include": {"codes": {"ICD9CM": "401*"}}}
members = medcode.cohort(spark, lakehouse, definition).select("patient_id").collect()
medcode.chart(spark, lakehouse, "200").reject("486")
decisions = spark.sql("SELECT code, decision FROM coding.reviewed_codes").collect()
print(json.dumps([type(spark).__module__, counts, statuses, spans.collect(), members, decisions]))
