"""The technologies that kb recognises.

A row is `name kind stack`, then `commands:` that run it and `cues:` that its output contains, in
lower case and parted by `|`. The stack is the language that the tool serves, or the tool itself.
Of two rows with equal evidence the earlier wins, so frameworks come before their languages.
"""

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
