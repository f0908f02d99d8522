"""Real stores, catalogs and indexes for the search tests, without git."""

import json
import os
from pathlib import Path

from kb.core.environment import Environment
from kb.core.targets import Activity
from kb.search import preflight as rank
from kb.search.corpus import Corpus
from kb.store.catalog.catalog import Catalog
from kb.store.config import Stores
from kb.store.places import Store
from tests.support import ROOT, write_entry

FLY = {
    "title": "SSH patch on a Fly machine vanished after a restart",
    "rule": "Change the image and deploy; never patch a Fly machine over SSH",
    "tags": ["fly", "deploy"],
}
INDEX = {
    "title": "Building an index locked the orders table",
    "rule": "Create a Postgres index with CREATE INDEX CONCURRENTLY",
    "tags": ["postgres", "migration"],
}
EMAIL = {
    "title": "A draft newsletter went to every subscriber",
    "rule": "Get approval before sending email to customers",
    "tags": ["email"],
}


class Shelf:
    """A store under the scratch home whose catalog is always refreshed."""

    def __init__(self, entries=(), name="team", kind="standalone"):
        self.path = Path.home() / name
        (self.path / "mistakes").mkdir(parents=True, exist_ok=True)
        (self.path / "kb.yaml").write_text("format: 1\n")
        self.catalog = Catalog(Store(name, str(self.path), kind, Environment()))
        self.put(entries)

    def put(self, entries):
        for id_, fields in dict(entries).items():
            write_entry(self.path, id_, json.dumps(fields, ensure_ascii=False))
        self.catalog.refresh()

    def remove(self, id_):
        (self.path / "mistakes" / f"{id_}.md").unlink()
        self.catalog.refresh()

    def corpus(self, **options):
        return corpus_of(self.catalog, **options)

    @property
    def index_file(self):
        (path,) = Path(self.catalog.cache_dir).glob("index-*")
        return path


def corpus_of(*catalogs, groups=(), **options):
    viewer = Stores(Environment(variables={**os.environ, "KB_GROUPS": ",".join(groups)}))
    return Corpus(catalogs, **{"viewer": viewer, **options})


def three(**more):
    return Shelf({"fly": FLY, "index": INDEX, "email": EMAIL, **more})


def starter_pack():
    catalog = Catalog(Store("starter", str(ROOT / "templates/starter"), "starter", Environment()))
    catalog.refresh()
    return catalog


def numbered(count, start=0):
    return {f"n{i}": {"title": f"Widget{i} broke gadget{i}"} for i in range(start, start + count)}


def preflight(corpus, task, *, files=(), code="", project="", limit=5, embedder=None):
    prospects = rank.for_task(corpus, task, project, embedder)
    prospects += rank.for_activity(corpus, Activity(files, code))
    return rank.worth_showing(corpus, prospects, task=task, project=project)[:limit]


def shown(corpus, task, **options):
    return [hit.id for hit in preflight(corpus, task, **options)]
