"""The `claude-agent` and `claude-skill` domains, which run the real Claude Code."""
