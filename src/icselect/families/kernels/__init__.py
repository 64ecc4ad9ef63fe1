"""What a kernel provides, and the general ways to make one kernel of another."""
