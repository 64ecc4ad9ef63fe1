"""Families for one of several labels, in an order or in none."""
