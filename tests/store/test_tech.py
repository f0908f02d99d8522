"""Which technologies a project's files, or a command, show."""

import os
from pathlib import Path

import pytest

from kb.core.environment import Environment
from kb.store.tech import SIGNS, TechInUse

REACT = '{"dependencies": {"react": "19"}, "devDependencies": {"vitest": "3"}}'


def lay_out(root, files):
    for name, text in {".git/HEAD": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def found_in(folder, **evidence):
    tech = TechInUse(Environment(folder))
    return {name for name in SIGNS if tech.includes(name, **evidence)} - {"git"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": "We might use Docker, Twilio and Postgres."}, ""),
        ({"package.json": REACT}, "javascript node npm react tests"),
        ({"package.json": "{}", "bun.lock": ""}, "javascript node"),
        ({"package.json": '{"packageManager": "pnpm@9.1.0"}'}, "javascript node"),
        ({"package.json": "{}", "package-lock.json": "", "yarn.lock": ""}, "javascript node"),
        ({"pnpm-lock.yaml": "", "apps/web/package.json": REACT}, "javascript node react tests"),
        (
            {"api/package.json": '\ufeff{"dependencies": {"@prisma/client": "6", "twilio": "5"}}'},
            "javascript node npm migrations sql messaging",
        ),
        ({"requirements-dev.txt": "psycopg2-binary==2.9\n# twilio"}, "python pip postgres sql"),
        ({"pyproject.toml": 'description = "Reads mail"', "uv.lock": ""}, "python"),
        ({"go.mod": "require github.com/lib/pq v1.10.9 // indirect"}, ""),
        ({"compose.yaml": "image: postgres:17"}, "docker compose postgres sql"),
        ({"infra/envs/prod/main.tf": "", "fly.toml": ""}, "terraform fly"),
        ({"node_modules/x/package.json": REACT, "examples/a/fly.toml": "", ".venv/x.py": ""}, ""),
    ],
)
def test_files_and_manifests_show_what_is_used(tmp_path, files, expected):
    lay_out(tmp_path / "shop", files)
    assert found_in(tmp_path / "shop") == set(expected.split())


def test_the_nearest_lock_file_names_the_package_manager(tmp_path):
    files = ("pnpm-lock.yaml", "docs/package.json", "docs/package-lock.json", "docs/src/a.md")
    lay_out(tmp_path, dict.fromkeys(files, "{}"))
    assert "npm" in found_in(tmp_path / "docs/src")
    assert "npm" not in found_in(tmp_path, command="npm ci", output="npm error code EUSAGE")


def test_a_subfolder_sees_the_whole_repository(tmp_path):
    lay_out(tmp_path, {"deploy/fly.toml": "", "a/b/c/d/e/main.tf": ""})
    assert found_in(tmp_path / "a/b/c/d/e") == {"fly", "terraform"}


def test_a_folder_of_projects_is_not_one_project(home):
    lay_out(home / "work/shop", {"fly.toml": ""})
    assert found_in(home / "work") == set()
    lay_out(home, {})  # dotfiles
    assert found_in(home) == set()


def test_a_command_or_its_output_shows_its_own_technology(home):
    assert found_in(home, command="cd infra && sudo terraform destroy") == {"terraform"}
    assert found_in(home, command="echo terraform; grep -r 'fly deploy' .") == set()
    assert found_in(home, output="a.ts(1,2): error TS2322: Type") == {"typescript"}


@pytest.mark.parametrize("text", ["", "{", "[]", '{"dependencies": 3}', '{"packageManager": 1}'])
def test_a_broken_manifest_names_no_dependency(tmp_path, text):
    lay_out(tmp_path, {"package.json": text})
    (tmp_path / "go.mod").mkdir()
    os.mkfifo(tmp_path / "Gemfile")
    Path(tmp_path, "loop").symlink_to(tmp_path)
    assert found_in(tmp_path) == {"javascript", "node", "npm"}


def test_a_manifest_that_powershell_wrote_is_read(tmp_path):
    lay_out(tmp_path / "shop", {})
    (tmp_path / "shop/requirements.txt").write_text("psycopg2==2.9\r\n", encoding="utf-16")
    assert "postgres" in found_in(tmp_path / "shop")
