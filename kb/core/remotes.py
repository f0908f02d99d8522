"""A repository's remotes, read from git's config without running git. Credentials never leave."""

import os
import re

from kb.core.project import git_folder, is_repository

_SECTION = r'\[\s*([\w.-]+)(?:\s+"(.*?)")?\s*\]'
_URL = r"(?:[a-z][\w+.-]*://(?:.*@)?([^/]*)/|(?:[^/]*@)?([^/\\:]{2,}):)([^?#]*)"
# What Azure DevOps and Bitbucket Server put into the path over only one of ssh and https.
_PROTOCOL_PARTS = r"^(?:v3|scm)/(?=.+/)|(?<=/)_git/"


def remote_urls(folder: str) -> dict[str, str]:
    """The URL that each remote is fetched from, by the remote's name. `folder` is git's own."""
    try:
        with open(os.path.join(folder, "config"), encoding="utf-8", errors="replace") as file:
            lines = file.read().splitlines()
    except OSError:
        return {}
    urls: dict[str, str] = {}
    remote = ""
    for line in map(str.strip, lines):
        if section := re.match(_SECTION, line):
            remote = section[2] if section[1].lower() == "remote" else ""
        key, _, value = line.partition("=")
        if remote and key.strip().lower() == "url" and (url := _value(value)):
            urls.setdefault(remote, url)
    return urls


def own_urls(urls: dict[str, str]) -> list[str]:
    """Those that stand for the project itself: a fork's upstream, and then its origin.

    An upstream of another name is a template or a library, which many projects may share.
    """
    origin = urls.get("origin") or urls.get("upstream") or next(iter(urls.values()), "")
    upstream = urls.get("upstream", origin)
    is_fork = upstream != origin and _last_part(upstream) == _last_part(origin)
    return [upstream, origin] if is_fork else [origin] if origin else []


def hosted_name(url: str) -> str:
    """`acme/shop`, however the URL is spelt; "" for a folder on this machine.

    The host is left out, since ssh aliases and mirrors give one repository several.
    """
    match = None if url.startswith("file://") else re.match(_URL, url.lower())
    if not match:
        return ""
    path = match[3].strip("/~").removesuffix(".git").rstrip("/")
    path = re.sub(_PROTOCOL_PARTS, "", path)
    host = (match[1] or match[2] or "").partition(":")[0]
    return path if "/" in path else f"{host}/{path}"


def owners_of(root: str) -> set[str]:
    """Where a repository is kept, such as `github.com/acme`; none if it has no remote.

    For a remote on this machine it is the folder above.
    """
    owners = set()
    for url in own_urls(remote_urls(git_folder(root) if is_repository(root) else root)):
        if name := hosted_name(url):
            host = re.sub(r"^(?:.*://)?(?:.*@)?(?:ssh\.|www\.)?([^:/]*).*", r"\1", url.lower())
            owners.add(f"{host}/{name.partition('/')[0]}")
        else:
            path = os.path.join(root, url.removeprefix("file://"))
            owners.add(os.path.dirname(os.path.normpath(path).removesuffix(os.sep + ".git")))
    return owners


def _value(text: str) -> str:
    """A config value without its quotes and its comment."""
    text = text.strip()
    if text.startswith('"'):
        return text[1:].partition('"')[0]
    return re.split("[#;]", text)[0].strip()


def _last_part(url: str) -> str:
    return re.split("[/:]", url.lower().rstrip("/"))[-1].removesuffix(".git")
