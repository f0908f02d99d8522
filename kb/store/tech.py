"""Whether a project uses a technology, so that hooks bring up only the starter entries that apply.

It is told from the project's files, since a hook has no time for git. SIGNS has, for each `tech`:

marks     Globs for a name in one of the project's folders; for `npm:NAME`, a package in a
          package.json; or for `dep:WORD`, a word in such a package's name or in another manifest.
programs  Globs for a program that a command runs.
output    A regular expression for what the technology prints.
rivals    Marks of a tool that takes its place. They outweigh all else, bar a nearer `lock`.
"""

from __future__ import annotations

import json
import os
import re
from collections import deque
from fnmatch import filter as matching
from functools import cached_property

from kb.core.environment import Environment
from kb.core.files import read_or_empty
from kb.core.project import ancestors, repository_root
from kb.core.shell import commands_run_by
from kb.core.text import text_of
from kb.store.places import items_in

MANIFESTS = (
    *("requirements*.txt", "pyproject.toml", "Pipfile", "setup.py", "setup.cfg", "go.mod"),
    *("Cargo.toml", "Gemfile", "composer.json", "mix.exs", "pom.xml", "build.gradle*", "*.csproj"),
    *("compose*.y*ml", "docker-compose*.y*ml", "schema.prisma"),
)
NOT_THE_PROJECTS_OWN = (
    *("node_modules", "vendor", "third_party", "venv", "site-packages", "__pycache__"),
    *("build", "dist", "target", "coverage", "examples", "fixtures", "__fixtures__", "testdata"),
)

_COMPOSE = "compose*.y*ml docker-compose*.y*ml"
_NODE = "node npm npx pnpm yarn tsx"
_NODE_OUTPUT = r"node:internal|\(node:\w|Node\.js v\d|node_modules|JavaScript heap|\[ERR_[A-Z_]+\]"
_PYTHON = "pyproject.toml requirements*.txt setup.py"
_POSTGRES = "dep:postgres* dep:psycopg* dep:asyncpg dep:pg dep:pgx dep:pq dep:npgsql dep:supabase"
_SQLITE = "dep:*sqlite* dep:libsql *.sqlite *.sqlite3"
_MIGRATORS = (
    "dep:prisma dep:drizzle dep:knex dep:typeorm dep:sequelize dep:alembic dep:django dep:rails "
    "dep:flyway* dep:liquibase dep:diesel dep:ecto dep:goose dep:laravel"
)

SIGNS = {
    "bash": {
        "marks": "*.sh *.bash Makefile Dockerfile",
        "programs": "sh bash zsh *.sh",
        "output": r"\b(?:ba|da|z)?sh\b",
    },
    "compose": {"marks": _COMPOSE, "programs": "docker-compose"},
    "docker": {
        "marks": f"Dockerfile* *.Dockerfile Containerfile {_COMPOSE}",
        "programs": "docker docker-compose podman",
        "output": r"failed to solve: |docker-entrypoint",
    },
    "express": {"marks": "npm:express npm:@nestjs/platform-express", "output": r"/express/lib/"},
    "fly": {"marks": "fly.toml fly.*.toml", "programs": "fly flyctl", "output": r"fly-proxy"},
    "git": {"marks": ".git", "programs": "git", "output": r"\.git/|failed to push some refs"},
    "javascript": {
        "marks": "package.json deno.json* *.js *.mjs",
        "programs": f"{_NODE} bun deno",
        "output": rf"{_NODE_OUTPUT}|\.[cm]?[jt]sx?:\d",
    },
    "jest": {"marks": "jest.config.* npm:jest", "programs": "jest", "output": r"jestjs\.io"},
    "kubernetes": {
        "marks": "k8s kubernetes kustomization.y*ml Chart.yaml skaffold.yaml",
        "programs": "kubectl helm",
    },
    "messaging": {
        "marks": "dep:twilio dep:sendgrid dep:mailgun dep:postmark* dep:mailchimp dep:resend "
        "dep:nodemailer dep:ses dep:sesv2 dep:vonage dep:brevo dep:anymail dep:mail dep:mailer "
        "dep:mailkit dep:gomail dep:lettre dep:swoosh mailers",
    },
    "migrations": {"marks": f"migrations migrate alembic.ini {_MIGRATORS}"},
    "nextjs": {"marks": "next.config.* npm:next", "programs": "next", "output": r"nextjs\.org"},
    "node": {"marks": "package.json", "programs": _NODE, "output": _NODE_OUTPUT},
    "npm": {
        "marks": "package.json",
        "programs": "npm",
        "output": r"npm (?:error|ERR!)",
        "lock": "package-lock.json npm-shrinkwrap.json",
        "rivals": "pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock bun.lockb deno.lock "
        "npm:pnpm npm:yarn npm:bun",
    },
    "pip": {
        "marks": _PYTHON,
        "programs": "pip pip3* python python3* pytest",
        "output": r"externally-managed-environment|most recent call last",
        "rivals": "uv.lock poetry.lock pdm.lock Pipfile pixi.lock",
    },
    "postgres": {
        "marks": _POSTGRES,
        "programs": "psql pg_restore",
        "output": r"psycopg|of relation \"|violates unique constraint \"",
    },
    "powershell": {
        "marks": "*.ps1 *.psm1",
        "programs": "powershell pwsh *.ps1",
        "output": r"FullyQualifiedErrorId",
    },
    "python": {
        "marks": f"{_PYTHON} Pipfile *.py",
        "programs": "python python3* pytest",
        "output": r"most recent call last|\.py:\d",
    },
    "react": {"marks": "npm:react", "output": r"react\.dev|react-dom|React limits"},
    "sql": {
        "marks": f"*.sql dep:*mysql* dep:mariadb dep:sqlalchemy {_POSTGRES} {_SQLITE} {_MIGRATORS}",
        "programs": "psql mysql mariadb sqlite3",
    },
    "sqlite": {"marks": _SQLITE, "programs": "sqlite3", "output": r"(?i)sqlite"},
    # No file says that a project's people use ssh.
    "ssh": {"programs": "ssh ssh-add scp sftp", "output": r"UNPROTECTED PRIVATE KEY"},
    "terraform": {"marks": "*.tf terragrunt.hcl", "programs": "terraform tofu terragrunt"},
    "tests": {
        "marks": "test tests spec __tests__ *_test.* *.test.* *.spec.* test_*.py "
        "dep:pytest dep:jest dep:vitest dep:mocha dep:junit",
    },
    "typescript": {
        "marks": "tsconfig*.json npm:typescript",
        "programs": "tsc",
        "output": r"\bTS\d{4,5}:",
    },
}

_MAX_DEPTH = 3  # apps/api/prisma, or infra/envs/prod
_MAX_FOLDERS = 300
_MAX_MANIFEST = 200_000
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies")


class TechInUse:
    """The technologies of the project around a folder. Nothing is read until it is needed."""

    def __init__(self, env: Environment) -> None:
        self._env = env

    def includes(self, tech: str, command: str = "", output: str = "") -> bool:
        """Whether the project's files show a technology, or else a command or its output does."""
        signs = SIGNS.get(tech, {})
        if "rivals" in signs and self._has_chosen(signs["rivals"], over=signs.get("lock", "")):
            return False
        programs = {each.program for each in commands_run_by(command)}
        if _holds(programs, signs.get("programs", "")):
            return True
        if "output" in signs and re.search(signs["output"], output):
            return True
        return any(_holds(marks, signs.get("marks", "")) for marks in self._marks)

    def _has_chosen(self, rivals: str, over: str) -> bool:
        """Whether a mark of the `rivals` is nearer than the lock file of the tool in question.

        The nearest folder decides, since a monorepo may use several package managers.
        """
        for marks in self._marks:
            if _holds(marks, rivals):
                return True
            if _holds(marks, over):
                return False
        return False

    @cached_property
    def _marks(self) -> list[set[str]]:
        return _survey(self._env)


def _holds(names: set[str], globs: str) -> bool:
    return any(matching(names, glob) for glob in globs.split())


def _survey(env: Environment) -> list[set[str]]:
    """Each folder's marks: from the working folder up to the root, then down, level by level."""
    above = ancestors(env.cwd)
    root = repository_root(env.cwd)
    if root is None or root == os.path.realpath(env.home):
        # The folders below may be any number of unrelated projects.
        return [_marks_of(items_in(above[0]))]
    upward = above[: above.index(root)]
    found = [_marks_of(items_in(folder)) for folder in upward]
    waiting = deque([(root, 0)])
    while waiting and len(found) < _MAX_FOLDERS:
        folder, depth = waiting.popleft()
        listing = items_in(folder)
        found.append(_marks_of(listing))
        if depth < _MAX_DEPTH:
            waiting += [(item.path, depth + 1) for item in listing if _is_own_folder(item)]
    return found


def _is_own_folder(item: os.DirEntry[str]) -> bool:
    is_foreign = item.name.startswith(".") or item.name in NOT_THE_PROJECTS_OWN
    return not is_foreign and item.is_dir(follow_symlinks=False)


def _marks_of(listing: list[os.DirEntry[str]]) -> set[str]:
    """The names in a folder, and what its manifests depend on."""
    paths = {item.name: item.path for item in listing}
    marks = set(paths)
    packages = _packages(_read(paths["package.json"])) if "package.json" in paths else []
    manifests = [_read(paths[name]) for glob in MANIFESTS for name in matching(paths, glob)]
    marks.update(f"npm:{name}" for name in packages)
    marks.update(f"dep:{word}" for text in (*packages, *manifests) for word in _words(text))
    return marks


def _read(path: str) -> str:
    """A manifest's text. Only a plain file has any, since opening a pipe would hang the hook."""
    return text_of(read_or_empty(path, _MAX_MANIFEST)) if os.path.isfile(path) else ""


def _packages(package_json: str) -> list[str]:
    """The names of a package.json's dependencies, and of its package manager if it gives one."""
    try:
        manifest = json.loads(package_json)
        names = [name for key in _DEPENDENCY_KEYS for name in manifest.get(key) or ()]
        return [*map(str, names), manifest.get("packageManager", "").partition("@")[0]]
    except (ValueError, TypeError, AttributeError, RecursionError):
        return []


def _words(manifest: str) -> list[str]:
    """A manifest's words, less those of comments, descriptions and Go's indirect dependencies."""
    idle = r"(?m)^.*// indirect$|^(?:description|keywords)\b.*|(?:^|\s)(?:#|//).*"
    return re.findall(r"[a-z0-9]+", re.sub(idle, "", manifest).lower())
