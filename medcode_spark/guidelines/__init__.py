"""The official coding guidelines, as pure rules that choose the final set of codes."""
