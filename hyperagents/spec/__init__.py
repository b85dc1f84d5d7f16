"""Plain data, and pure folds of it. Nothing here does I/O."""
