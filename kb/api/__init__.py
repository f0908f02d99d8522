"""KnowledgeBase: the one door that the CLI, hooks and MCP use."""
