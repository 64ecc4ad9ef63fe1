"""The language of expressions: its tokens, its syntax tree and its grammar. It knows no data."""
