# Wang et al. (2018): attention by the likeness of words to label vectors.
kind: leam
learning_rate: 0.01
embedding_learning_rate: 0.01
