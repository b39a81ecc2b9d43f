"""Brings the tables up to date with one export. `load.py` has the steps in order, and docs/refreshes.md the rules."""
