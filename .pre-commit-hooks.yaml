- id: kb-check
  name: kb check
  description: Lint a kb store for bad entries, secrets, conflict markers and lost History.
  entry: kb check --base HEAD
  language: python
  # A deleted entry matches no file pattern, and must be caught too.
  always_run: true
  pass_filenames: false
