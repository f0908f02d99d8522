"""Make a store, or finish making one, and its GitHub workflows."""

from __future__ import annotations

import json
import os
import re
from string import Template

from kb.core.environment import Environment, Notify
from kb.core.errors import KbError, UsageError
from kb.core.files import locked, read_template, refuse_links, write_atomic
from kb.core.project import PROJECT_FOLDER, SETTINGS_FILE, is_repository, repository_root
from kb.core.text import kb_command
from kb.model.settings import DEFAULT_SUBJECT, subject_for
from kb.redact import redact
from kb.store.format import yaml_io
from kb.store.git.log import Message
from kb.store.git.repository import Git
from kb.store.places import Store, store_at
from kb.store.write.checkout import fitting_subject, setting_for
from kb.store.write.journal import Journal
from kb.store.write.writer import Writer, writing

_FILES = (".gitattributes", "mistakes/.gitkeep", SETTINGS_FILE)  # the last makes it a store
_BOILERPLATE = (".git", "readme", "license", "licence", ".ds_store")

_GITHUB_FILES = ("workflows/kb-review.yml", "workflows/kb-upkeep.yml", "pull_request_template.md")


def is_boilerplate(name: str) -> bool:
    """Whether a new repository may hold this file and still count as empty."""
    return name.lower().startswith(_BOILERPLATE)


def folder_for_store(env: Environment, path: str | None) -> str:
    """Where `kb init` puts the store: `.kb/` in a code repository, else the folder itself."""
    if path is None:
        root = repository_root(env.cwd)
        for folder in filter(None, (env.cwd, root)):
            if found := store_at(folder, env):
                return found.path
        if root:
            return os.path.join(root, PROJECT_FOLDER)
    folder = env.path(path or ".")
    if found := store_at(folder, env):
        return found.path
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise KbError(f"{folder} is a file.", "Give a new or empty folder.")
    names = os.listdir(folder) if os.path.isdir(folder) else []
    is_home = os.path.realpath(folder) == os.path.realpath(env.home)
    if not is_home and all(is_boilerplate(name) or name == "mistakes" for name in names):
        return folder
    if is_repository(folder):
        return os.path.join(folder, PROJECT_FOLDER)
    raise KbError(
        f"{folder} is neither a git repository nor an empty folder of its own.",
        "Run `git init` there for a project store, or give `kb init` a new folder.",
    )


def init_store(folder: str, env: Environment, notify: Notify) -> tuple[Store, bool]:
    """Make a store in a folder, or finish one that is half made.

    Returns the store, and whether this call made it.
    """
    git = Git(folder, env)  # without git, this fails before anything is made
    is_dot_kb = os.path.basename(folder) == PROJECT_FOLDER
    if is_dot_kb:
        refuse_links(os.path.dirname(folder), PROJECT_FOLDER)
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        existing = store_at(folder, env)
        root = repository_root(folder)
        is_inside_project = root and (existing or is_dot_kb)
        if not is_inside_project and not is_repository(folder):
            branch = git.config.get("init.defaultbranch", "main")
            git.read("init", "--quiet", f"--initial-branch={branch}")
        if not existing:
            git = Git(repository_root(folder) or folder, env)
            subject = fitting_subject(git) or DEFAULT_SUBJECT
            _write_files(Store("", folder, "standalone", env), _likely_default_branch(git), subject)
    store = store_at(folder, env)
    assert store is not None
    with writing(store, notify) as writer:
        if not existing:
            writer.write({}, Message("init"), also=_FILES)
    return store, not existing


def ensure_exists(store: Store) -> None:
    """Make the personal or private store on its first write. Its writer starts the repository."""
    if store.exists:
        return
    if not store.is_made_on_demand:
        raise KbError(
            f"The store {store.name} is no longer at {store.path}.",
            f"Run `{kb_command('store remove', store.name)}`, and add it again.",
        )
    os.makedirs(store.path, mode=0o700, exist_ok=True)
    with locked(store.path):
        if not store.exists:
            _write_files(store, "main")


def pip_source(url: str) -> str:
    """A git URL in the form that pip installs from."""
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):(?!//)(.+)", url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    if not re.fullmatch(r"(git\+)?(https?|ssh|git|file)://[\w.~:/@%+#=&-]+", url):
        hint = "Give --kb-url the git URL that the workflows should install kb from."
        raise UsageError(
            f"{redact(url)!r} is not a git URL." if url else "kb is not on PyPI.", hint
        )
    if redact(url) != url:
        raise UsageError("The URL holds a secret, which would be committed.", "Leave it out.")
    return url if url.startswith("git+") else f"git+{url}"


def write_workflows(writer: Writer, source: str) -> list[str]:
    """Write and commit the files that are missing. Returns their paths in the repository."""
    root, files = writer.require_git().root, {}
    subject = subject_for(writer.settings.commit_subject, "upkeep")
    install_step = read_template("github", "install_step.yml")
    for name in _GITHUB_FILES:
        path = os.path.join(root, ".github", name)
        text = read_template("github", name).replace("@INSTALL@\n", install_step)
        text = text.replace("@SOURCE@", json.dumps(source))
        text = text.replace("@SUBJECT@", json.dumps(subject, ensure_ascii=False))
        taken = os.listdir(os.path.dirname(path)) if os.path.isdir(os.path.dirname(path)) else []
        if os.path.basename(name) in map(str.lower, taken):
            writer.notify(f"Left .github/{name} as it is. Delete it to have it written afresh.")
        else:
            files[os.path.relpath(path, writer.store.path).replace(os.sep, "/")] = text
    if files and source.startswith("git+ssh:"):
        writer.notify(
            "The workflows install kb over SSH. Give them a read-only deploy key for that URL, "
            "as the Actions secret KB_SOURCE_SECRET."
        )
    if files:
        # These may lie outside the store, whose .gitattributes allows its LF line ends.
        writer.require_git().overrides["core.safecrlf"] = "false"
        writer.write(files, Message("init", writer.actor, summary="add the GitHub workflows"))
    return [writer.store.in_repository(path) for path in files]


def _likely_default_branch(git: Git) -> str:
    usual = [name for name in ("main", "master", "trunk") if name in git.branches()]
    return git.default_branch() or next(iter(usual), None) or git.branch() or "main"


def _write_files(store: Store, branch: str, subject: str = DEFAULT_SUBJECT) -> None:
    """Write a new store's files, and note them in the journal for its first writer to commit."""
    attributes = read_template("store", "gitattributes")
    refuse_links(store.path, ".gitattributes")
    if os.path.exists(store.file(".gitattributes")):
        with open(store.file(".gitattributes"), encoding="utf-8") as file:
            attributes = f"{file.read().replace(attributes, '').rstrip()}\n{attributes}".lstrip()
    quoted = yaml_io.dump_yaml({"branch": branch}).removeprefix("branch:").strip()
    settings = Template(read_template("store", SETTINGS_FILE)).substitute(branch=quoted)
    if subject != DEFAULT_SUBJECT:
        settings = settings.replace(f"# {setting_for(DEFAULT_SUBJECT)}", setting_for(subject))
    Journal(store).write("uncommitted", {"paths": _FILES, "message": Message("init")})
    for path, text in zip(_FILES, (attributes, "", settings), strict=True):
        refuse_links(store.path, path)
        write_atomic(store.file(path), text)
