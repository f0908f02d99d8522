"""Import and export: other tools' files become records for entries, and entries become files.

An import starts at `reader.read_lessons`, and goes through these modules:

    finder      which files in a folder may hold lessons
    document    a file as text, or as JSON objects
    reader      which format a file is in
    json_tools, markdown_tools, spreadsheet, lessons
                one reader for each format, which yields a `Record` for each lesson
    record      the record under kb's keys
    quoting     its title and its rule, in its author's words

Markdown is taken apart by `outline`, `headings`, `labels` and `grouping`. `sources` says where an
imported entry came from, and `earlier` recognises those that have no source.

`export` writes entries out, `own_markdown` writes and reads kb's own Markdown, and `public` masks
what leaves the team. `block` is the part of a file that `kb publish` keeps.
Nothing here writes to a store.
"""
