"""A safeguarded Newton maximiser for batches of smooth functions. It knows no statistics."""
