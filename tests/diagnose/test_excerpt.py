import pytest

from kb.diagnose.diagnosis import diagnose
from kb.diagnose.excerpt import excerpt
from kb.redact import redact

ERROR = "ValueError: time data 'x' does not match format '%Y'"
NOISE = {
    "log": "2026-01-01T00:00:00Z INFO request 123 served, 0 errors\n",
    "repeated failure": "[ERROR] job failed\n",
    "one line": "some words and more ",
    "one word": "a",
}


def test_short_clean_text_is_unchanged():
    text = "  first\n\n\tsecond: arr[1m]  \n"
    assert excerpt(text) == text


def test_colour_codes_go():
    assert excerpt("\x1b[31merror\x1b[0m: no\r\n") == "error: no\n"


@pytest.mark.parametrize("size", [20_000, 3_000_000])
@pytest.mark.parametrize("kind", NOISE)
def test_an_error_in_the_middle_of_long_output_is_kept(kind, size):
    noise = NOISE[kind] * (size // len(NOISE[kind]))
    text = f"{noise}\n{ERROR}\n{noise}"
    kept = excerpt(text)
    assert len(kept) <= 8192
    assert ERROR in kept.splitlines()
    assert diagnose(kept).fingerprint == diagnose(text).fingerprint == diagnose(ERROR).fingerprint


@pytest.mark.parametrize("shift", range(0, 60, 7))
def test_no_cut_parts_a_secret_from_its_label(shift):
    secret = "q7Zk" + "9fT2mXw81LpB4vNc"
    text = "x" * shift + f" sent Authorization: Bearer {secret} then error: retry" * 2500
    kept = excerpt(text, 600)
    assert "Bearer" in kept
    assert secret[:8] not in redact(kept)


def test_no_cut_leaves_part_of_a_private_key():
    kind, body = "RSA PRIVATE " + "KEY-----\n", "MIIEowIBAAKCAQEA7bq98Zk" * 3 + "\n"
    text = "line\n" * 500 + f"-----BEGIN {kind}{body * 50}-----END {kind}{ERROR}\n"
    assert body[:20] not in redact(excerpt(text, 2000))
