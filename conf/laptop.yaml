# A first model within minutes on a few cores: medcode train conf/laptop.yaml --name NAME
extends: mvc-rlda
kernel_sizes: [2, 4, 6, 8]
filters: 50
segment_tokens: 2500
max_epochs: 15
patience: 3
