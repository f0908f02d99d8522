"""Command lines for hooks. One settings file serves a team, whose shells are sh and PowerShell.

Each line exits 0, since clients read other codes as a veto. To sh, `# <#` in backticks is an empty
command and `#>` starts a comment. To PowerShell, all from `<#` to `#>` is a comment.
"""

from __future__ import annotations


def for_sh(command: str) -> str:
    """It does nothing for a teammate who has not installed kb."""
    return f"{command} 2>/dev/null || true"


def for_powershell(command: str, otherwise: str = "") -> str:
    return f"try {{ & {command} }} catch {{{otherwise}}}; exit 0"


def for_both(command: str) -> str:
    """The command comes first where it can, since Cursor pipes the payload into the line."""
    if command.startswith("'"):  # PowerShell would take a quoted path for text
        return either(for_sh(command), for_powershell(command))
    return f"{for_sh(f'{command} `# <#`')} #>; exit 0"


def either(sh: str, powershell: str) -> str:
    return f"echo `# <#` >/dev/null; {sh} #> | Out-Null; {powershell}"
