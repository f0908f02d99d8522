"""Raw output in, the error that it states out. Pure functions, no I/O.

`lines` reads the output, `shapes` judges each line, `candidates` weighs those that may be errors,
`causes` finds the lines that explain them, and `key_lines` chooses. `statement` and `subjects`
reduce each to what tells it from others, and `diagnosis` sums up. `compare` and `quotes` match a
stored error against a new one.
"""
