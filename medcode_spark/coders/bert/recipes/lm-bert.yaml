# The same, after tuning the language model on the training notes.
extends: bert
lm_epochs: 10
