"""The search for the supremum of each family, and of every model inside it, from several starts.

`graph` lists the models, `search` fits them in turn, `strategies` lists where their runs start, and `optima`
decides whether a supremum is inside a model or at a limit. `start_sets` hands runs to the solver, and
`profiles` fits what it cannot move.

A *problem* is one of a batch of data sets that are fitted in step, such as a resample. A *limit* is a model
that another reaches only at the edge of its parameter space. A *warm* start is a like problem's maximum.
"""
