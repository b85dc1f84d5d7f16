"""Where variants come from, and the guard that each must pass before anything is spent on it."""
