"""Learning from what agents do: their failures, what fixed those, and what a model makes of them.

Hooks keep a record on this machine only:

    database     the SQLite file, and notes on what each session has been told
    inbox        the failures that were seen, each of them a `failures.Failure`
    fixes        what was done between a failure and the same work passing
    workarounds  a command that failed, and another that worked
    commands, pairs, arguments
                 pure rules about one command line, about two, and about two MCP calls
    waiting      how much of all that no model has seen yet

`scan` makes the same record from past sessions' transcripts. It reaches a store in four ways:

    promote      `kb capture --from` makes an entry of one failure
    proposals    `kb learn` offers a confirmed workaround
    unattended   with `learn: auto`, a sync commits it in only the words that are `allowed`
    learner      a model answers one of the `worksheets`, on evidence from one of the `sources`

Hooks load database, fixes, workarounds, commands and pairs around every tool call. Those must stay
quick to import, so they use neither `typing` nor anything above `kb.clients`.
"""
