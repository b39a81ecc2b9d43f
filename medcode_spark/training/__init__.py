"""Training loops and readers. Nothing here needs Spark."""
