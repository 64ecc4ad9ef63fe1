"""What a search means: statuses, boundaries, coefficients and their covariance."""
