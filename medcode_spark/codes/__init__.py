"""Code systems, their spelling and their titles."""
