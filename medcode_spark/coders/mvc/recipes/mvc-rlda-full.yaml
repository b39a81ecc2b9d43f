# The paper's Table 2 and section 5.3, for all notes and all codes.
extends: mvc-rlda
numbers: drop
embedding_learning_rate: 0.001
