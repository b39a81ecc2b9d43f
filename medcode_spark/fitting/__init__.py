"""Trains the coders that find mentions. Their corpora are small, so all happens in one process, without Spark."""
