"""One candidate as users hold it."""
