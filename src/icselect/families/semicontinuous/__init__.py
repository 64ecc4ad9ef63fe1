"""Families for a total amount that is often exactly zero."""
