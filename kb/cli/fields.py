"""The options that `capture` and `edit` share: one for each of an entry's keys."""

from typing import Annotated

from kb.cli.options import Texts, option, read_input
from kb.errors import UsageError

Text = str | None
_LESSON, _WHERE, _WHO = "The lesson", "Where it applies", "Who sees it"

Rule = Annotated[Text, option(help="One line on what to do next time.", panel=_LESSON)]
What = Annotated[Text, option(help="What happened.", panel=_LESSON)]
Cause = Annotated[Text, option(help="The root cause.", panel=_LESSON)]
Fix = Annotated[Text, option(help="The fix that worked.", panel=_LESSON)]
Prevention = Annotated[Text, option(help="A lint rule, convention or test.", panel=_LESSON)]
Error = Annotated[Text, option(help="The error's text, or - for standard input.", panel=_LESSON)]
ErrorFile = Annotated[Text, option(help="A file with the error, or -.", panel=_LESSON)]
Failed = Annotated[Texts, option(help="An approach that failed. Repeatable.", panel=_LESSON)]
Alternative = Annotated[Texts, option(help="Another fix. Repeatable.", panel=_LESSON)]
Severity = Annotated[Text, option(help="critical, high, medium or low.", panel=_LESSON)]
Outcome = Annotated[Text, option(help="success, failure or partial.", panel=_LESSON)]
Importance = Annotated[int | None, option(help="From 1 to 10.", panel=_LESSON)]

Category = Annotated[Text, option(help="Any word, such as deploy.", panel=_WHERE)]
Tag = Annotated[Texts, option("--tag", "--tags", help="A tag. Repeatable.", panel=_WHERE)]
Topic = Annotated[Text, option(help="A name to ask by, such as deploy:web.", panel=_WHERE)]
When = Annotated[Texts, option(help="A phrase that always brings the rule up.", panel=_WHERE)]
Command = Annotated[
    Texts, option("--command", "--commands", help="The command that failed.", panel=_WHERE)
]
Guard = Annotated[Texts, option(help="Hold back a command with these words.", panel=_WHERE)]
File = Annotated[
    Texts, option("--file", "--files", help="A file or glob. Repeatable.", panel=_WHERE)
]
DependsOn = Annotated[Texts, option(help="A prerequisite, such as node:>=20.", panel=_WHERE)]
Project = Annotated[Text, option(help="By default, this repository's name.", panel=_WHERE)]
Tech = Annotated[Text, option(help="The technology, such as react.", panel=_WHERE)]
Domain = Annotated[Text, option(help="The area, such as auth.", panel=_WHERE)]
Service = Annotated[Text, option(help="The service that failed.", panel=_WHERE)]
ServiceKind = Annotated[Text, option(help="service, or system for infrastructure.", panel=_WHERE)]

Author = Annotated[Text, option(help="By default KB_AGENT, else git's user.", panel=_WHO)]
Visibility = Annotated[Text, option(help="team, public or private.", panel=_WHO)]
Group = Annotated[Text, option(help="Show it only to users who list this group.", panel=_WHO)]


def error_text(error: str | None, error_file: str | None) -> str | None:
    if error and error_file:
        raise UsageError("Both --error and --error-file are given.", "Keep one.")
    return read_input(error_file or "-") if error_file or error == "-" else error
