"""The five places that the evidence on a worksheet comes from. Each of these has a `SOURCE`:

    sessions  `kb learn`; `turns` reads what the user said
    commits   `kb learn --commits`; `suspects` picks the likely fixes
    reviews   `kb learn --reviews`
    ci        `kb learn --ci`
    entries   `kb refine`

Reviews and CI share three modules. `forge` reads a part at a time and keeps what it has read, `gh`
runs GitHub's own program, and `mends` makes evidence of a comment or a log with its change.
"""
