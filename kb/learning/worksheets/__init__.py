"""The one mechanism behind `kb learn` and `kb refine`: ask a model once, and check what it says.

A worksheet is a text with instructions, evidence and the schema of the answers. A source in
`learning/sources/` gathers the evidence, and `learning/learner.py` takes these steps in turn:

    evidence  how much evidence goes on one worksheet, and what is shown beside it
    diffs     a change to code, as a model may see it
    sheet     writes the worksheet, and keeps it until the answers come
    models    has the user's own client answer it
    answers   reads the reply, and checks the parts that every kind of answer has
    lessons   turns an answer that cites evidence into a proposal
    linting   proves the proposals' lints, and lets the model mend them once

`actions/learn.py` then commits the proposals.
"""
