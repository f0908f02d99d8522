"""Tell which technology an error comes from, by a table of those that kb recognises.

A row is `name kind stack`, then `commands:` that run it and `cues:` that its output contains, in
lower case and parted by `|`. The stack is the language that the tool serves, or the tool itself.
Of two rows with equal evidence the earlier wins, so frameworks come before their languages.
"""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

TECHNOLOGIES = r"""
nextjs framework javascript
    commands: next
    cues: next.js|nextjs|/.next/|next/dist|next build|next.config|getserversideprops
react framework javascript
    commands: react-scripts
    cues: react child|react-dom|react hook|react.dev|reactjs|hook call|re-renders|hydration|usestate
    cues: unique "key" prop|render method|previous render|maximum update depth
vue framework javascript
    cues: [vue warn]|.vue:|@vue/
angular framework javascript
    commands: ng
    cues: @angular/|error ng
prisma database javascript
    commands: prisma
    cues: prisma
jest test javascript
    commands: jest
    cues: jestjs|> jest|jest-|test suites:|ran all test suites
vitest test javascript
    commands: vitest
    cues: vitest
playwright test javascript
    commands: playwright
    cues: playwright|browsertype.launch
webpack bundler javascript
    commands: webpack
    cues: webpack|module not found: error|module parse failed
vite bundler javascript
    commands: vite
    cues: vite v|[vite|vite:|/vite/|vite build|vite.config
esbuild bundler javascript
    commands: esbuild
    cues: esbuild
eslint linter javascript
    commands: eslint
    cues: eslint|no-unused-vars|no-undef|problem (|problems (
typescript checker javascript
    commands: tsc|ts-node|tsx
    cues: error ts|.ts(|.tsx(|tsconfig
npm packages javascript
    commands: npm|yarn|pnpm
    cues: npm err|err_pnpm|yarnpkg|eresolve
node language javascript
    commands: node|npx|bun|deno
    cues: node:|node.js v|.js:|.mjs:|.cjs:|.ts:|node_modules|referenceerror|cannot read propert
    cues: is not a function|javascript heap|uncaught (in promise)
django framework python
    commands: django-admin|manage.py
    cues: django
mypy checker python
    commands: mypy|pyright
    cues: mypy|source file)|source files)| [union-attr]| [arg-type]| [assignment]| [attr-defined]
ruff linter python
    commands: ruff|flake8|pylint
    cues: ruff|fixable with|flake8|pylint
pip packages python
    commands: pip|pip3|uv|poetry|pipx
    cues: pip install|pip.pypa|matching distribution|satisfies the requirement|.whl
python language python
    commands: python|python3|pytest
    cues: most recent call last|.py", line|.py:|site-packages|no module named|nonetype|[errno|pytest
    cues: valueerror:|keyerror:|attributeerror:|importerror:|indexerror:|nameerror:
    cues: unicodedecodeerror|unicodeencodeerror|externally-managed
go language go
    commands: go
    cues: .go:|goroutine |go.mod|go: downloading|go.sum
rust language rust
    commands: cargo|rustc
    cues: .rs:|error[e0|cargo.toml|rust_backtrace|rustc|crates.io
swift language swift
    commands: swift|swiftc|xcodebuild
    cues: .swift:|xcodebuild|swiftpm|swiftui|unwrapping an optional
kotlin language jvm
    commands: kotlinc|kotlin
    cues: .kt:|.kts:|kotlin
gradle build jvm
    commands: gradle|gradlew
    cues: what went wrong:|gradle
maven build jvm
    commands: mvn|mvnw
    cues: maven|pom.xml|[help 1]
java language jvm
    commands: java|javac
    cues: .java:|java.lang.|exception in thread "|java.util.|java.io.
dotnet language dotnet
    commands: dotnet|msbuild
    cues: .cs(|.cs:line|.csproj|error cs|at system.|exception. system.
    cues: system.nullreference|system.invalidoperation|nuget
rails framework ruby
    commands: rails
    cues: activerecord|actioncontroller|railties
ruby language ruby
    commands: ruby|bundle|gem|rake|rspec
    cues: .rb:|gemfile|bundler|/gems/|-e:1:
php language php
    commands: php|composer|phpunit
    cues: .php|php fatal|php warning|composer.json
perl language perl
    commands: perl|prove|cpanm
    cues: .pl line|.pm line|@inc|-e line
elixir language elixir
    commands: elixir|mix|iex
    cues: .ex:|.exs:|(elixir |mix.exs|** (mix)
lua language lua
    commands: lua|luajit
    cues: .lua:|[c]: in
dart language dart
    commands: dart|flutter
    cues: .dart:|flutter|pubspec
r language r
    commands: rscript
    cues: execution halted|error in library(
sass bundler css
    commands: sass
    cues: .scss|root stylesheet
cmake build c
    commands: cmake
    cues: cmake error|cmakelists
c language c
    commands: gcc|g++|cc|clang|clang++|ld
    cues: .c:|.cpp:|.cc:|.h:|.hpp:|collect2|/ld:|undefined reference
postgres database postgres
    commands: psql|pg_dump|pg_restore
    cues: psql|psycopg|postgres|pg::|port 5432|:5432|of relation "|violates unique
mysql database mysql
    commands: mysql|mariadb|mysqldump
    cues: mysql|mariadb|(hy000)|(42000)|(42s02)|(23000)
sqlite database sqlite
    commands: sqlite3
    cues: sqlite|no such table|error near line
redis database redis
    commands: redis-cli
    cues: redis|:6379
mongodb database mongodb
    commands: mongosh|mongo
    cues: mongo|:27017
docker container docker
    commands: docker|docker-compose|podman
    cues: docker|failed to solve|from daemon|oci runtime
kubernetes container kubernetes
    commands: kubectl|helm|kustomize
    cues: kubectl|kubernetes|error from server|k8s.io|loopbackoff|kubelet
terraform cloud terraform
    commands: terraform|tofu|terragrunt
    cues: terraform|.tf line|state lock|opentofu
ansible cloud ansible
    commands: ansible|ansible-playbook
    cues: ansible|play recap|failed! =>
aws cloud aws
    commands: aws|cdk|sam
    cues: amazonaws|arn:aws|botocore|) when calling the
fly cloud fly
    commands: fly|flyctl
    cues: fly.io|fly.toml|flyctl|fly-proxy
nginx server nginx
    commands: nginx
    cues: nginx
git vcs git
    commands: git|gh
    cues: git repository|'git |git push|git pull|.git'|.git/|refspec|pathspec|merge conflict
    cues: rejected]|patch does not apply|upstream branch|commit your changes|a branch named
make build make
    commands: make
    cues: missing separator|no rule to make
shellcheck linter shell
    commands: shellcheck
    cues: shellcheck
shell shell shell
    cues: bash: |zsh: |sh: 1: |.sh: line|command not found|unbound variable
    cues: mkdir: |rm: cannot|cp: |mv: |ls: cannot|cat: |ln: |chmod: |chown: |touch: |tar: |gzip:
"""

# The category of an error that only its tool explains, by the tool's kind.
CATEGORY_OF_KIND = {
    "test": "test",
    "bundler": "build",
    "build": "build",
    "linter": "lint",
    "checker": "type",
    "packages": "dependency",
    "database": "database",
    "container": "docker",
    "vcs": "git",
    "cloud": "config",
    "server": "config",
}

OTHER_NAMES = {
    "next": "nextjs",
    "next.js": "nextjs",
    "nodejs": "node",
    "node.js": "node",
    "js": "node",
    "javascript": "node",
    "ts": "typescript",
    "golang": "go",
    "py": "python",
    "c++": "c",
    "cpp": "c",
    "postgresql": "postgres",
    "k8s": "kubernetes",
    "bash": "shell",
    "c#": "dotnet",
    ".net": "dotnet",
    "fly.io": "fly",
    "cargo": "rust",
    "reactjs": "react",
    "flutter": "dart",
    "pytest": "python",
    "yarn": "npm",
    "pnpm": "npm",
    "helm": "kubernetes",
    "uv": "pip",
}

_LAUNCHERS = ("npm", "make")  # they mostly run something else
_STATIC_KINDS = ("linter", "checker")  # often just an earlier step in the same log
_JOBS = {  # by kind; every other kind serves a language
    **{kind: kind for kind in ("database", "container", "cloud", "server")},
    **dict.fromkeys(("vcs", "shell"), "command line"),
}
_TOOL_KINDS = ("framework", "test", "bundler", *_STATIC_KINDS)
# A quoted name, one such as `flutter_maps` or `redis@1.0`, or a folder outside installed packages.
_CHOSEN_NAME = re.compile(
    r"""['"`][^\s'"`]{1,200}['"`] | \b[a-z\d]+(?:[_@-][a-z\d]+)+
    | (?<=[/\\])(?<!node_modules.)(?<!-packages.)(?<!/gems/)[\w.-]+(?=[/\\])""",
    re.VERBOSE,
)


class Technology(NamedTuple):
    """A row of the table."""

    name: str = ""
    kind: str = ""
    stack: str = ""
    commands: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()


def technology_named(name: str) -> Technology:
    """The row for a name as a person may write it. An unknown name is a stack of its own."""
    name = name.strip().lower()
    return _table().get(OTHER_NAMES.get(name, name), Technology(name, "", name))


def is_technology(name: str) -> bool:
    return bool(technology_named(name).kind)


def are_rivals(one: str, other: str) -> bool:
    """Whether two technologies do one job, so that a short message means another thing in each.

    Python and Ruby are rivals, and so are two databases. Docker or git may show in anyone's log.
    """
    ours, theirs = technology_named(one), technology_named(other)
    same_job = _JOBS.get(ours.kind) == _JOBS.get(theirs.kind)
    return bool(one and other) and same_job and ours.stack != theirs.stack


def detect_technology(key_line: str, nearby: str, text: str, command: str) -> str:
    """The technology with the most evidence; the closer to the key line, the more it counts."""
    in_key_line, in_nearby, in_text = map(_cues_in, (key_line, nearby, text))
    programs = {word.rpartition("/")[2] for word in command.lower().split()[:12]}
    evidence: dict[Technology, float] = {}
    for row in _table().values():
        cues = [cue for cue in row.cues if cue in in_text]
        ran = not programs.isdisjoint(row.commands) and row.name not in _LAUNCHERS
        if cues or ran:
            evidence[row] = 1.5 * ran + bool(cues) + any(cue in in_nearby for cue in cues)
            evidence[row] += 2 * any(cue in in_key_line for cue in cues)
    best = max(evidence, key=evidence.__getitem__, default=Technology())
    if best.kind == "language":  # its file names are everywhere, so a trace of a tool says more
        tools = (row for row in evidence if row.stack == best.stack and row.kind in _TOOL_KINDS)
        tools = (row for row in tools if row.kind not in _STATIC_KINDS or evidence[row] > 1)
        best = max(tools, key=evidence.__getitem__, default=best)
    return best.name


def _cues_in(text: str) -> set[str]:
    """The cues in a text. A technology's name is no cue inside a name that somebody chose."""
    text = text.lower()
    unnamed = _CHOSEN_NAME.sub(" ", text)
    cues = (cue for row in _table().values() for cue in row.cues)
    return {cue for cue in cues if cue in (unnamed if cue.isalpha() else text)}


@cache
def _table() -> dict[str, Technology]:
    rows: list[Technology] = []
    for line in filter(None, TECHNOLOGIES.splitlines()):
        field, _, values = line.lstrip().partition(": ")
        if field == "commands":
            rows[-1] = rows[-1]._replace(commands=tuple(values.split("|")))
        elif field == "cues":
            rows[-1] = rows[-1]._replace(cues=(*rows[-1].cues, *values.split("|")))
        else:
            name, kind, stack = line.split()
            rows.append(Technology(name, kind, stack))
    return {row.name: row for row in rows}
