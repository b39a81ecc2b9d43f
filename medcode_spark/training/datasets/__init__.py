"""From the lakehouse's tables to what a family trains on: a corpus in memory, or labels and token shards."""
