"""Effects, or predictive margins: the mean prediction with every fitted row set to a value of a covariate."""
