"""Recipes: all the settings of one training run, from a shipped name or a YAML file."""
