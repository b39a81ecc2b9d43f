# MVC for few examples a code: it also learns from the titles, so those should be in the notes' language.
extends: mvc-lda
title_examples: 24
kernel_sizes: [1, 3]
learning_rate: 0.002
embedding_learning_rate: 0.006
