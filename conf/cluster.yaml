# Eight ranks, one to a GPU. Use it with cluster.conf, as jobs/run_train.py shows.
extends: mvc-rlda
workers: 8
engine: horovod
batch_size: 16
word2vec_threads: 8
