"""Every model behind one protocol, and its saved form."""
