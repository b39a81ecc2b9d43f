"""The main job on a real Spark Connect server. A process has one kind of session, so this is its own."""

import json
import sys

from pyspark.sql import SparkSession

import medcode_spark as medcode
from medcode_spark.lakehouse.place import Lakehouse
from medcode_spark.lakehouse.session import local_settings

files, export, amended, model = sys.argv[1:]
settings = {key: value for key, value in local_settings().items() if key != "spark.master"}
settings |= {"spark.connect.grpc.binding.address": "127.0.0.1"}
spark = SparkSession.builder.config(map=settings).remote("local[2]").getOrCreate()
spark.sql("CREATE SCHEMA coding").collect()
lakehouse = Lakehouse.at("spark_catalog.coding", files=files)
counts = []
for folder in (export, amended):
    medcode.ingest_mimic3(spark, lakehouse, folder)
    counts.append(medcode.code(spark, lakehouse, model).coded)
statuses = dict(spark.sql("SELECT encounter_id, status FROM coding.coded_encounters").collect())
spans = medcode.sql(spark, lakehouse, "SELECT DISTINCT inline(evidence) FROM suggestions WHERE encounter_id = '200'")
print(json.dumps([type(spark).__module__, counts, statuses, spans.collect()]))
