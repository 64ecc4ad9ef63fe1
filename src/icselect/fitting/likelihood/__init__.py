"""The `Likelihood` protocol, and its sums over rows that are in memory, partitioned or stacked."""
