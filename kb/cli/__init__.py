"""The command line. Each command parses its options, calls one action and prints the result.

`app` says which module has each command, and `options` has what they share. The docstring of a
command is its `--help`.
"""
