"""File formats. Each turns a file into rows of text cells, and knows nothing of notes or bills."""
