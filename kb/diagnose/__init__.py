"""Find the error that a program's output states. These are pure functions, with no I/O.

`diagnosis.diagnose` is the way in. `excerpt` cuts long output down, `lines` takes off timestamps
and the like, `shapes` judges each line, `candidates` weighs those that may be errors, and
`key_lines` chooses among them. `statement`, with `tokens` and `subjects`, reduces each chosen line
to what tells it from other errors. `compare` says whether two diagnoses are of one error.

`conditions`, `technology` and `words` hold the tables.
"""
