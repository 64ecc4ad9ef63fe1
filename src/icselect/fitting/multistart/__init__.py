"""The search for the supremum of each family, and of every model inside it, from several starts.

`graph` lists the models, `search` fits them in turn, `strategies` lists where their runs start, and `optima`
decides whether a supremum is inside a model or at a limit.
"""
