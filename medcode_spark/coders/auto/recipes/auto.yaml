# Looks at the data, and trains the recipe that suits it.
kind: auto
