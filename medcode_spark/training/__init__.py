"""What families share in training: recipes, datasets, the training loop and its cluster engines."""
