"""`kb mcp`: tools for any MCP client, and the hooks of one that can call them here."""
