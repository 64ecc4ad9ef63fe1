"""The losses' own distribution, and a generalized Pareto tail above a threshold."""
