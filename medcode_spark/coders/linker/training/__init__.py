"""Trains the linker."""
