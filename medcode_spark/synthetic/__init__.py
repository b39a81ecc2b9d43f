"""A seeded, made-up hospital in MIMIC-III's format."""
