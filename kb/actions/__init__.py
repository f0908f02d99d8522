"""What kb can do, as plain functions whose first argument is a `Workspace`.

The command line, the hooks, the MCP server and the Python API all call these. An action returns its
result and prints nothing; its warnings go to `Workspace.notify`.
"""
