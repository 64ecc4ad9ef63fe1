"""A fitted distribution on the scale of the response, with its moments and risk measures."""
