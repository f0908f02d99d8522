"""Finding entries by words, by errors and by meaning.

`terms` turns text into terms, the stems under which words are indexed. `document` and `error_terms`
say what is indexed of an entry. `index` keeps one store's Whoosh index, and `corpus` searches
several as one.

Three modules ask a corpus their questions: `preflight` with the help of `relevance`, `recall` with
that of `matches`, and `similar`. `semantic` and `embedding` are the optional extra.
"""
