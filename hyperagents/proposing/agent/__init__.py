"""The `agent` operator: a model with tools reads the project, edits the target, and tries its work."""
