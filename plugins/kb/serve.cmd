@kb mcp
