"""`kb learn` and `kb refine`: kb gathers evidence, a model answers, and kb checks and commits."""
