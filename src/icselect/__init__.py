"""Choose a statistical model by AIC or BIC, and defend the choice."""
