"""Each limit, and input just inside it, under a cap on memory and processor time."""

import resource

import pytest

from tests.support import commits, run_kb, show, write_entry

MB = 1024 * 1024


def capped(*args, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1024 * MB, 1024 * MB))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    return run_kb(*args, preexec_fn=cap, **options)


def sparse(path, size):
    with open(path, "wb") as file:
        file.truncate(size)
    return path


def test_entries_past_a_limit_are_named_and_the_others_answer(store):
    write_entry(store, "good", "title: Good")
    sparse(store / "mistakes/huge.md", 5000 * MB)
    write_entry(store, "deep", "title: T\nx: " + "[" * 21 + "]" * 21)
    bomb = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    write_entry(store, "bomb", f"title: T\na0: &a0 x\n{bomb}")
    result = capped("list", "--json")
    assert [entry["id"] for entry in result.json] == ["good"]
    assert all(cause in result.err for cause in ("limit of 1 MB", "limit of 20", "aliases"))


@pytest.mark.slow
def test_long_lines_in_entries_take_linear_time(store):
    units = [
        "a",
        " ",
        "`",
        "```a\n",
        "password=",
        "eyJ-",
        "://a:",
        "-----BEGIN PRIVATE KEY-----",
        "\x1b[",
        "\\",
        " by ",
    ]
    for n, unit in enumerate(units):
        line = unit * (100_000 // len(unit))
        body = f"## Fix\n\nx{line}x\n\n## Error\n\n{line}\n\n## History\n\n- seen by {line}\n"
        write_entry(store, f"e{n}", f"---\ntitle: T{n}\n---\n{body}")
    assert len(capped("list", "--json").json) == len(units)
    capped("check", code=None)
    capped("preflight", "a task")


def test_an_entry_cannot_be_written_past_the_limit(store, base):
    with pytest.raises(Exception, match="limit of 1 MB"):
        base.capture("T", fix="word " * 300_000)
    assert commits(store) == 1


def test_the_task_limit(store):
    capped("preflight", "-", stdin="deploy the app " * 6800)
    assert "limit of 100 KB" in capped("preflight", "-", stdin="x" * 103_000, code=1).err


@pytest.mark.slow
def test_the_output_limit(store, tmp_path):
    noise = "compiling one more module of the project\n" * 600_000
    (tmp_path / "log").write_text(f"{noise}KeyError: 'price_in_cents'\n{noise}")
    id_ = capped("capture", "T", "--error-file", tmp_path / "log", "--json").json["id"]
    assert "price_in_cents" in show(id_)["error"]
    assert len(show(id_)["error"]) <= 8192
    assert "limit of 50 MB" in capped("capture", "T", "--error-file", "/dev/zero", code=1).err
    assert "limit of 50 MB" in capped("recall", stdin="x" * (50 * MB + 1), code=1).err


def test_the_import_limit(store, tmp_path):
    assert "200 MB" in capped("import", sparse(tmp_path / "big.jsonl", 201 * MB), code=1).err
