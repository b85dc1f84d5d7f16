"""Search strategies. They are never handed sealed tasks."""
