"""Lessons in from other tools' files (`reader.read_lessons`), and entries out (`export`)."""
