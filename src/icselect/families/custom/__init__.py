"""Users' own families."""
