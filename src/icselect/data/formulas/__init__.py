"""Formulas: their parsing, the values of their operands, and the encoding of terms as columns."""
