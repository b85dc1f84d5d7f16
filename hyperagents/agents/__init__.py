"""Command-line agents, which work in a folder with tools."""
