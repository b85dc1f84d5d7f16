"""One plug-in of each sort. Of hyperagents, it imports only `hyperagents.api.plugins`."""
