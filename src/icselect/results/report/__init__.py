"""The plots of a result, and the report that holds them."""
