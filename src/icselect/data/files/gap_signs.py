"""Signs that are read as a missing value, and that may stand for a small response instead."""

# Elsewhere these are missing values. In a response they may be its smallest, which must not be dropped.
NOT_DETECTED = ("n.d.", "n/d")
NIL = ("none", "-", "--", "–", "—")
