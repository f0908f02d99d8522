"""Files to entries and back. Only this package knows YAML."""
