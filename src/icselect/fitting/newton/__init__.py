"""A safeguarded Newton maximiser, which advances a batch of runs in step. It knows no statistics.

`solver` has the loop, `step` the quadratic model, `trust_region` what becomes of each trial point, and
`termination` how a run ends. Every threshold is a field of `Tolerances`.
"""
