"""The defaults that a command and its Python function share. The command line reads them without importing Spark."""

RECIPE = "mvc-rlda"
SPLIT = "dev"
OMOP_FIRST_ID, OMOP_FORMAT = 1, "csv"
SAMPLE_SEED = 0
PROMOTION_METRIC = "micro_f1"
MAX_FAILURE_RATE = 0.05
# One round of Hyperband's four brackets for 27 epochs: 27 + 12 + 6 + 4 trials.
TUNING_TRIALS, TUNING_EPOCHS = 49, 27
PAPER_NAME, PAPER_SPLIT = "paper", "test"
SYNTH_ADMISSIONS, SYNTH_CODES, SYNTH_WORDS, SYNTH_VOCABULARY, SYNTH_SEED = 1500, 50, 200, 3000, 0
