"""Long, seeded studies of accuracy. Each runs as `python -m studies.<name>`."""
