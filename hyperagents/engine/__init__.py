"""Running plans: the runner, jobs and the budget, and the operations that the command line offers."""
