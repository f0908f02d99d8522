"""Asking and running git. Only this package knows GitPython."""
