"""The papers' experiments, and the files and scores of the CodiEsp task."""
