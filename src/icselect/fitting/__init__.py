"""From observations and a family to a verified maximum of the likelihood."""
