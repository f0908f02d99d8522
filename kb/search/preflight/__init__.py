"""The rules for a task: `task` reads it, `relevance` judges candidates, `rank` picks the hits."""
