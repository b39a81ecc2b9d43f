"""Data-parallel training on Spark. The only package that touches `sparkContext`."""
