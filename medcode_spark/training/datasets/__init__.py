"""From the lakehouse's tables to vocabulary, labels and token shards."""
