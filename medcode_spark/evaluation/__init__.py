"""Metrics that add up over batches, partitions and ranks."""
