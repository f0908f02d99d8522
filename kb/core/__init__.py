"""What all else builds on: the request, its project, files, text, and matching guards to calls.

Importing it loads only the standard library, so that a hook starts quickly.
"""

__version__ = "0.3.1"  # the release; hatch_version.py adds the commit's time for the package
