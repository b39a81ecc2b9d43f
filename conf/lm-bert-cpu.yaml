# lm-bert within an hour of one core: the lowest four layers of a small multilingual encoder, for a third of the
# epochs, at higher rates to make up for it.
extends: lm-bert
encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
encoder_options: {num_hidden_layers: 4, attention_probs_dropout_prob: 0.0}
lm_epochs: 2
lm_learning_rate: 0.001
max_epochs: 5
learning_rate: 0.0005
head_learning_rate: 0.005
