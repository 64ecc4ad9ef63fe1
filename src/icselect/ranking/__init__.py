"""From fitted models to a choice: criteria, comparability, the order and the verdict."""
