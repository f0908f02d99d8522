"""The open catalogs that cues are looked up in."""

from sqlite3 import Connection

from kb.store.places import Store

Databases = list[tuple[Store, Connection]]
