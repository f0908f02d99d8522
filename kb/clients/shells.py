"""Command lines for hooks. One settings file serves a team, whose shells are sh and PowerShell.

Each line exits 0, since clients read other codes as a veto.

A client may add to a line: Cursor appends the payload as a here-document, and on Windows closes a
brace after it. So a line never ends in a comment, which would hide the `<<` and have the shell run
the payload. Its sh half is one group, which takes the here-document as a whole.

In a line for both shells, PowerShell skips all from `<#` to `#>`, and sh skips a comment that is
in backticks. The last of those backticks is in a string, so that PowerShell needs no comment.
"""

from __future__ import annotations


def for_sh(command: str) -> str:
    """A line that does nothing for a teammate who has not installed kb."""
    return f"{{ {command} || true; }} 2>/dev/null"


def for_powershell(command: str, otherwise: str = "") -> str:
    return f"try {{ & {command} }} catch {{{otherwise}}}; exit 0"


def either(sh: str, powershell: str) -> str:
    """One line from the results of `for_sh` and `for_powershell`."""
    return f'echo `# <#` >/dev/null; {sh}`#> | Out-Null; {powershell}; "`""'


def command_first(command: str) -> str:
    """A line for both shells, for a client that pipes the payload into PowerShell's first command.

    sh skips that first command, because its input is a file that cannot exist.
    """
    return f'{command} `# <#` 2>/dev/null </dev/null/none; {for_sh(command)}`#>; exit 0; "`""'
