"""Finds entries.

`terms` turns text into terms, `document` says what is indexed of an entry, `index` keeps one
store's Whoosh index, and `corpus` searches several as one. `preflight`, `recall` and `similar` ask
a corpus their questions, and `semantic` is the optional extra.
"""
