"""Give an error its category and severity."""

from __future__ import annotations

from kb.diagnose.conditions import condition_named
from kb.diagnose.shapes import WARNED
from kb.diagnose.strength import KeyLine
from kb.diagnose.tables.technologies import CATEGORY_OF_KIND
from kb.diagnose.technology import technology_named

SEVERITY_OF_CATEGORY = {
    **dict.fromkeys(("runtime", "build", "dependency", "test", "syntax", "network"), "high"),
    **dict.fromkeys(("docker", "database", "memory", "timeout"), "high"),
    **dict.fromkeys(("type", "lint", "edit", "git"), "medium"),
    **dict.fromkeys(("permission", "config"), "low"),
}
_CRITICAL = ("segfault", "out_of_memory", "memory_corruption", "data_loss")


def category_of(key: KeyLine, technology: str) -> str:
    kind = technology_named(technology).kind
    known = condition_named(key.statement.condition).category
    finding = kind in ("linter", "checker") and not key.statement.error_type
    if finding and known in ("", "runtime", "build", "type", "lint"):
        return CATEGORY_OF_KIND[kind]
    compiling = key.shape.located and not key.statement.error_type
    if known == "build" and (key.statement.error_type or "ncaught" in key.shape.message):
        return "runtime"  # an undefined name, in a language that finds out only when it runs
    if known:
        return "build" if known == "lint" and compiling and key.shape.claim > WARNED else known
    if key.statement.error_type and kind not in ("database", "packages", "bundler", "cloud"):
        return "runtime"
    if kind in CATEGORY_OF_KIND:
        return CATEGORY_OF_KIND[kind]
    return "build" if compiling or key.shape.message.startswith("error[") else "runtime"


def severity_of(key: KeyLine, category: str) -> str:
    sub_category = condition_named(key.statement.condition).sub_category
    if sub_category in _CRITICAL:
        return "critical"
    if sub_category == "deprecation":
        return "medium"
    if key.shape.claim == WARNED and not key.shape.prose:
        return "low"
    # A TypeError that stops a program is a runtime error, not a type checker's remark.
    stopped = category == "type" and key.statement.error_type
    return "high" if stopped else SEVERITY_OF_CATEGORY[category]
