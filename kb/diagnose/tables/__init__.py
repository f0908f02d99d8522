"""What kb knows about particular tools, as data. docs/recall.md says how to extend it."""
