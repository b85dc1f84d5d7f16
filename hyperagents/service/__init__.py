"""`hyperagents serve`: pages and an HTTP API, as a thin client of the application layer."""
