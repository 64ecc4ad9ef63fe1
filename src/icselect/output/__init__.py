"""Terminal, notebook, plots, report and exports: each renders the same result."""
