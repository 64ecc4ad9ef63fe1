"""From fitted models to a choice: criteria, comparability, the verdict, search, resampling and averaging."""
