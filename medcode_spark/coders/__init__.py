"""The model families, a folder each, and what turns the scores of any of them into suggestions."""
