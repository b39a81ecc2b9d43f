"""The networks and their fast forms."""
