"""What shows that a project uses each `tech` of the starter pack. `tech.py` looks for it.

marks     Globs for a name in one of the project's folders; for `npm:NAME`, a package in a
          package.json; or for `dep:WORD`, a word in such a package's name or in another manifest.
programs  Globs for a program that a command runs.
output    A regular expression for what the technology prints.
rivals    Marks of a tool that takes its place. They outweigh all else, bar a nearer `lock`.
"""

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
