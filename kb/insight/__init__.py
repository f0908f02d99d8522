"""What a store says as a whole: `kb stats`, `kb report`, and who and what its entries are about.

`cases` turns entries into something that can be counted, `stats` counts it, and `figures` has the
types of the results. `people` ranks people and services. `report` renders the HTML page, with
stored text from `markup`.
"""
