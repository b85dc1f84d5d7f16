"""Whether a finalist beats the baseline: gates, statistics, the rule, and the ledger of sealed uses."""
