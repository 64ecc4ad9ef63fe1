"""What a kernel provides, the ways to make one of another, and its conditioning on a window."""
