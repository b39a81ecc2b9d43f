# PLM-ICD with a small encoder, for a CPU that has bfloat16 instructions.
extends: plm-icd
encoder: sentence-transformers/all-MiniLM-L6-v2
learning_rate: 0.0002
head_learning_rate: 0.003
max_epochs: 5
bfloat16: true
