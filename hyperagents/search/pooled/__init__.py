"""The `pooled` strategy: every proposal is cut into hunks, and the search looks for the best mix of them."""
