# MVC-RLDA on MIMIC-III's Dis set, with the values of the paper's Table 2 and section 5.3.
# Ingest with --splits first, to get the published split.
extends: mvc-rlda
categories: [Discharge summary]
numbers: drop
kernel_sizes: [6, 8, 10, 12]
filters: 90
description_weight: 0.0005
dropout: 0.2
batch_size: 4
learning_rate: 0.001
embedding_learning_rate: 0.001
segment_tokens: 10000
patience: 10
