"""Tokens with offsets."""
