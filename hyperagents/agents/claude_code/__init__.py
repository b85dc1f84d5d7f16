"""Claude Code: finding it, starting it and reading what it did."""
