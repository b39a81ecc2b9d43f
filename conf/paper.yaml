# MVC-RLDA on MIMIC-III's Dis set. Ingest with --splits first, to get the published split.
extends: mvc-rlda-dis
