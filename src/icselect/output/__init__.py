"""Terminal, notebook, exports, plots and the report: all render the same sections."""
