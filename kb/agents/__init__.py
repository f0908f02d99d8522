"""Hooks, client adapters, the inbox, set-up and MCP."""
