"""The Claude Code command line: finding it, starting it and reading what it did."""
