"""Review: a worklist, one encounter with its evidence, and decisions on its codes."""
