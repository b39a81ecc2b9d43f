"""The `medcode` command: arguments in, one pipeline called, result printed."""
