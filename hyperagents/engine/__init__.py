"""Running plans: the runner, its workers, the budget and recovery."""
