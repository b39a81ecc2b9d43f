"""Coding and scoring as DataFrame transforms."""
