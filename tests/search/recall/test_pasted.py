"""Errors as people paste them: wrapped in prose, quoted, cut short or in another language."""

import pytest

from kb.diagnose.compare import compare
from kb.diagnose.diagnosis import diagnose

GRADLE = """* What went wrong:
A problem occurred configuring root project 'shop'.
> Could not resolve all files for configuration ':classpath'.
   > Could not find {}.
     Searched in the following locations:
       - https://repo.example/a.pom
"""
CARGO = """error: failed to run custom build command for `{}`

Caused by:
  process didn't exit successfully: `/tmp/build-script` (exit status: 101)
"""
MAVEN = "[ERROR] Failed to execute goal a.b:c:1.0:run (go) on project {}: {} -> [Help 1]"
TERRAFORM = """│ Error: Invalid count argument
│
│   on main.tf line 3, in resource "a" "b":
│    3:   count = var.size
│     │ var.size is a string
│
│ {}
"""
UNKNOWN_COUNT = TERRAFORM.format("The value depends on attributes that are unknown until apply.")
ASSEMBLY = "FileNotFoundException: Could not load file or assembly '{}, Version={}, Culture=en'."
NO_CLASS = "java.lang.NoClassDefFoundError: {}"
NO_SYMBOL = "/lib/{}: version `{}' not found"


def same(one, other):
    return compare(diagnose(one), diagnose(other)).same


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        (GRADLE, "io.acme:ledger:1.2", "io.acme:mailer:1.2"),
        (CARGO, "zstd-sys v2.0.1", "libz-sys v1.1.8"),
        (MAVEN.format("shop", "{}"), "invalid target release: 21", "keystore password is wrong"),
        (TERRAFORM, "The value is unknown until apply.", "A whole number is required, not a list."),
        (ASSEMBLY.format("{}", "1.0.0.0"), "Serilog", "Dapper"),
        (NO_CLASS, "org/slf4j/Marker", "javax/servlet/Filter"),
        ('error: no matches for kind "{}" in version "v1"', "Ingress", "CronJob"),
        ('ERROR:  could not open extension control file "/pg/{}.control"', "hstore", "citext"),
        ("AttributeError: module 'pandas' has no attribute '{}'", "Panel", "rolling_mean"),
        (
            "{} (required by ./a)",
            "version `GLIBC_2.34' not found",
            "version `CXXABI_1.3' not found",
        ),
        ('Could not find compatible versions for pod "{}"', "Alamofire", "Sentry"),
        ("Error (AccessDenied) when calling the {} operation: denied", "PutObject", "GetSecret"),
        ("OSError: [WinError 126] Module not found. Error loading {}", "C:\\a\\x.dll", "C:\\y.dll"),
        ("panicked at 'called `Result::unwrap()` on an `Err` value: Os({})'", "2", "13"),
        (
            "Error: Subpath './a' is not defined by \"exports\" in /a/node_modules/{}/package.json",
            "nanoid",
            "chalk",
        ),
    ],
)
def test_look_alikes_are_other_errors(template, one, other):
    one, other = template.format(one), template.format(other)
    assert len({diagnose(one).fingerprint, diagnose(other).fingerprint} - {""}) == 2
    assert not same(one, other)


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("No handler found for method takePhoto on channel {}", "acme_camera", "acme_maps"),
        ("error: conflicting dependencies in the lock file for '{}'", "ledger", "mailer"),
    ],
)
def test_a_name_that_may_be_a_library_s_keeps_captures_apart(template, one, other):
    assert len({diagnose(template.format(name)).fingerprint for name in (one, other)} - {""}) == 2


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            GRADLE.format("io.acme:ledger:1.2"),
            "".join(f"> {line}\n" for line in GRADLE.format("io.acme:ledger:1.2").splitlines()),
        ),
        (GRADLE.format("io.acme:ledger:1.2"), "`Could not find io.acme:ledger:1.2.\nRequired by:`"),
        (MAVEN.format("shop", "invalid target release: 21"), "invalid target release: 21"),
        ("OSError: disk error: bad sector", "“OSError: disk error: bad sector\nand so on”"),
        ("Cannot seal the ledger volume", "  Message=Cannot seal the ledger volume"),
        ("cannot read the module index", "cannot read the module's index"),
        ("error: ledger volume is sealed", "e: /a/B.kt: (3, 4): ledger volume is sealed"),
        ("error: ledger volume is sealed", "error: ledger volume is sealed  Please open it first"),
    ],
)
def test_wrappers_leave_the_fingerprint(one, other):
    assert diagnose(one).fingerprint == diagnose(other).fingerprint != ""


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (GRADLE.format("io.acme:ledger:1.2"), GRADLE.format("io.acme:ledger:2.0.1")),
        (CARGO.format("zstd-sys v2.0.1"), CARGO.format("zstd-sys v2.0.9")),
        (ASSEMBLY.format("Serilog", "1.0.0.0"), ASSEMBLY.format("Serilog", "2.1.0.0")),
        (UNKNOWN_COUNT, "Error: Invalid count argument"),
        (NO_CLASS.format("org/slf4j/Marker"), "ClassNotFoundException: org.slf4j.Logger"),
        (NO_SYMBOL.format("libc.so.6", "GLIBC_2.34"), NO_SYMBOL.format("libm.so.6", "GLIBC_2.29")),
        ("OSError: [WinError 1314] A privilege is not held", "OSError: [WinError 1314] 没有特权"),
        ("Can't reach database server at `db:5432`", "Can't reach database server at `db`:`5432`"),
        (
            "Error: upload refused: storage quota exceeded",
            "Whenever the nightly backup copies large video archives into the remote mirror, "
            "then after several manual retries the console shows "
            "upload refused: storage quota exceeded",
        ),
        (
            "storage quota exceeded for the bucket owner",
            "总是出现 storage quota exceeded for the bucket owner 怎么解决这个问题",
        ),
    ],
)
def test_another_reporter_s_version_is_the_same_error(one, other):
    assert same(one, other)
    assert same(other, one)


@pytest.mark.parametrize(
    "text",
    [
        "A problem occurred configuring project ':a'.\n"
        "> Could not create an instance of type a.b.Builder in the plugin registry.\n"
        "   > Signing key is missing.",
        "Signing key is missing. This can happen if the build has:\n\n"
        "- An invalid keystore path.\n- A wrong alias or an expired certificate.",
        "docker: Error response from daemon: Signing key is missing.\n"
        "ERRO[0000] error waiting for container:",
    ],
)
def test_the_cause_outranks_wrappers_and_lists_of_guesses(text):
    assert "Signing key is missing" in diagnose(text).key_lines[0]


def test_a_maven_failure_with_no_cause_has_no_fingerprint():
    for ending in ("There are test failures.", "Compilation failure"):
        assert diagnose(MAVEN.format("shop", ending)).fingerprint == ""
