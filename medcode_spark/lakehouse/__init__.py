"""The Delta tables, their views and the Spark session."""
