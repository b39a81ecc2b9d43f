"""Cohorts: from a definition to its members."""
