"""Head to head: cells, the decision between them, and the records of it."""
