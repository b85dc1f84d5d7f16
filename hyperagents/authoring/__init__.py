"""Writing a project's config, domains, agents and tasks."""
