import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.core import globs
from kb.search.terms import aliases, intended_terms, phrase, prior, terms


@pytest.mark.parametrize(
    "forms",
    [
        "use uses used using",
        "cache caches cached caching",
        "name names named naming",
        "fix fixes fixed",
        "migrate migrating migration migrations",
        "deploy deployed deployment",
        "optimise optimize optimised optimization",
        "install installed installation",
        "retry retries retried retrying",
        "log logs logged logging",
        "status statuses",
        "cookie cookies",
        "embed embedded embeddings",
        "send sent",
        "container containers",
        "gpu gpus",
        "kubernetes k8s K8S",
        "database db databases",
        "postgres PostgreSQL pg",
        "déploiement deploiement DÉPLOIEMENT",
        "docker ｄｏｃｋｅｒ",
    ],
)
def test_forms_of_a_word_share_one_term(forms):
    found = terms(forms)
    assert len(found) == len(forms.split())
    assert len(set(found)) == 1


@pytest.mark.parametrize(
    "pair",
    [
        "product production",
        "general generate",
        "pip pipe",
        "new news",
        "C++ C#",
        "stage staging",
        "contain container",
        "author authorization",
        "import important",
        "access a11y",
        "local l10n",
    ],
)
def test_different_words_stay_apart(pair):
    assert len(set(terms(pair))) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fetchUserToken", ["fetch", "user", "token", "fetchusertoken"]),
        ("fetch_user_token", ["fetch", "user", "token"]),
        ("HTTPServer", ["http", "server", "httpserver"]),
        ("GitHub gRPC", ["github", "grpc"]),
        ("fly.io", ["fli", "io"]),
        ("roll back the pull request", ["rollback", "pr"]),
        ("please do it for me", []),
        ("数据库迁移", ["数据", "据库", "库迁", "迁移"]),
        ("本番にデプロイする", ["本番", "デプロイ"]),
        ("a" * 500, []),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


def test_everyday_words_say_less():
    assert prior("add") < prior("page") < prior("column") < prior("terraform") == 1


def test_a_phrase_is_found_by_whole_words_in_any_form():
    assert phrase("force push") in phrase("I am Force-Pushing now")
    assert phrase("push") not in phrase("a pushover")


@given(st.text())
def test_any_text_gives_terms_that_can_be_indexed(text):
    assert all(term and " " not in term and 0 < prior(term) <= 1 for term in terms(text))


def test_no_alias_leads_to_another():
    assert [term for term in aliases().values() if aliases().get(term, term) != term] == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("migraton", "migration"), ("dokcer", "docker"), ("terrafrom", "terraform"),
     ("deploymnet", "deployment"), ("webhoook", "webhook"),
     ("qeury", "query"), ("certifcate", "certificate"),
     ("dependancy", "dependency"), ("vulnerabilty", "vulnerability"), ("kubernetis", "kubernetes")],
)  # fmt: skip
def test_a_slip_is_recognised(typed, meant):
    assert intended_terms(typed, terms(f"{meant} mitigate dock terrace")) == terms(meant)


@pytest.mark.parametrize(("typed", "other"), [("plant", "plan"), ("batch", "patch")])
def test_a_neighbouring_word_is_not_a_slip(typed, other):
    assert intended_terms(typed, terms(other)) == []


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("fly.toml", "deploy/fly.toml", True),
        ("migrations/", "migrations/2026/add.sql", True),
        ("migrations/**", "migrations/add.sql", True),
        ("src/**/*.ts", "src/a.ts", True),
        ("src/**/*.ts", "src/a/b/c.ts", True),
        ("*.sql", "db\\add.sql", True),
        ("app/[id]/page.tsx", "./app/[id]/page.tsx", True),
        ("src/*.ts", "src/a/b.ts", False),
        ("api/app.py", "web/app.py", False),
        ("app.py", "webapp.py", False),
        ("", "app.py", False),
    ],
)
def test_files_cover_paths(pattern, path, expected):
    assert globs.covers(pattern, path) is expected
    assert not expected or globs.pattern_key(pattern) in globs.path_keys(path)
