"""Programs that run in the user's own Python or Node, and so import nothing of ours."""
