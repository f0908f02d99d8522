import pytest

from tests.support import capture, git, kb, make_store


class Fleet:
    """A bare remote whose store has the entry `known`, and clones of it."""

    def __init__(self, folder):
        self.folder = folder
        self.remote = folder / "remote.git"
        git(folder, "init", "--bare", "-b", "main", self.remote)
        self.a = make_store(folder / "a")
        git(self.a, "remote", "add", "origin", self.remote)
        self.known = capture("Known", "--rule", "First wording", cwd=self.a)
        kb("sync", cwd=self.a)
        self.b = self.clone("b")

    def clone(self, name, *options):
        git(self.folder, "clone", *options, f"file://{self.remote}", name)
        return self.folder / name

    def bump(self, clone, id_=None):
        kb("feedback", id_ or self.known, "--seen", cwd=clone)

    def settle(self):
        """Sync until both clones have everything."""
        for clone in (self.a, self.b, self.a):
            kb("sync", cwd=clone)
        assert git(self.a, "rev-parse", "HEAD") == git(self.b, "rev-parse", "HEAD")


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)
