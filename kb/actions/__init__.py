"""What kb can do, as plain functions over a Workspace."""
