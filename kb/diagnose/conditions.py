"""Errors that kb knows by their wording. The first row with a matching phrase wins.

A row is `name category reach` and its phrases, parted by `|`. The name up to any `/` is the
sub-category. The reach says when two messages that match the row are the same error:

    anywhere   whichever tool printed them
    stack      when they come from the same language or tool
    loose      never: the row only classifies them, and their words decide

A phrase is lower-case words, without punctuation or articles. `cannot` stands for "can't", "could
not", "unable to" and "failed to", and `sh` for the prefix that a shell or make puts on a message.

    _     one word, a name of the project's own       ...   any words        ^   the start
    {}    one word, which tells one error from another (a package, a command, an option)
    {?}   the same, but only if it is a well-known name or the error arose inside a library
    {lib} the same, but only if the error arose inside a library

The rows without phrases are for a failed test's name, and for any other message that says that
something is absent.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

CONDITIONS = """
daemon_permission docker anywhere
    permission denied ... docker daemon | permission denied ... docker api
daemon_not_running docker anywhere
    cannot connect to docker daemon | cannot connect to docker api | docker daemon is not running
image_not_found/repository docker anywhere
    pull access denied
image_not_found/tag docker anywhere
    manifest unknown | manifest for _ not found
image_not_found docker loose
    imagepullbackoff | errimagepull
container_name_in_use docker anywhere
    container name _ is already in use
wrong_architecture docker anywhere
    exec format error | no matching manifest for | no match for platform
container_crash docker loose
    crashloopbackoff | oci runtime

out_of_memory/heap memory stack
    heap out of memory | java heap space | gc overhead limit | allowed memory size of
out_of_memory/gpu memory anywhere
    cuda out of memory | cuda error out of memory
out_of_memory/killed memory anywhere
    oomkilled | exit code 137 | exited with code 137 | exit status 137 | sh _ killed | ^ killed
out_of_memory memory loose
    out of memory | memoryerror | outofmemoryerror | cannot allocate | enomem | bad_alloc
    memory allocation of | not enough memory
stack_overflow memory stack
    maximum call stack | maximum recursion depth | stackoverflowerror | stack level too deep
    stack overflow | overflowed its stack | too much recursion | stackoverflowexception
null_reference/go runtime stack
    nil pointer dereference
segfault memory stack
    segmentation fault | sigsegv | segfault | exc_bad_access | access violation | exit code 139
memory_corruption memory loose
    double free | heap-use-after-free | heap-buffer-overflow | stack smashing | corrupted size
too_many_watchers config anywhere
    number of file watchers | inotify watch limit
disk_full runtime anywhere
    no space left on device | enospc | disk quota exceeded | not enough space on disk
too_many_open_files runtime anywhere
    too many open files | emfile
data_loss database loose
    data loss | image is malformed | is corrupt | is corrupted | data corruption | will be lost

address_in_use network anywhere
    address already in use | eaddrinuse | port is already allocated | port _ is already in use
    port _ was already in use | only one usage of each socket address | address in use
connection_refused network anywhere
    connection refused | econnrefused | actively refused | cannot connect to server
    connectionrefusederror | err_connection_refused | connection to server _ was refused
    cannot connect to mysql server | cannot connect to local mysql | cannot reach database server
host_not_found network anywhere
    cannot resolve host | cannot resolve hostname | enotfound | name or service not known
    no such host | temporary failure in name resolution | unknownhostexception | eai_again
    nodename nor servname | cannot translate host name | getaddrinfo failed
    temporary failure resolving
certificate/expired network anywhere
    certificate has expired | cert_has_expired | certificate expired
certificate/host network anywhere
    hostname mismatch | no alternative certificate subject name | err_tls_cert_altname_invalid
    certificate is valid for | does not match target host name
certificate/untrusted network stack
    self signed certificate | self-signed certificate | cannot get local issuer | unknown authority
    pkix path building failed | cannot verify first certificate | valid certification path
connection_reset network loose
    connection reset | econnreset | socket hang up | broken pipe | epipe
cors network loose
    cors policy | cross-origin request blocked
rate_limited network loose
    too many requests | rate limit | toomanyrequests

missing_table/sqlite database anywhere
    no such table _
missing_column/sqlite database anywhere
    no such column _ | table _ has no column named _
missing_column/postgres database anywhere
    column _ does not exist | column _ of relation _ does not exist
missing_table/postgres database anywhere
    relation _ does not exist
missing_table/mysql database anywhere
    table _ does not exist
missing_column/mysql database anywhere
    unknown column _
missing_database database anywhere
    database _ does not exist | unknown database _
missing_role database anywhere
    role _ does not exist
table_exists database anywhere
    relation _ already exists | table _ already exists
unique_violation/sqlite database anywhere
    unique constraint failed _
unique_violation/postgres database anywhere
    violates unique constraint
unique_violation database stack
    duplicate entry _ for key | duplicate key error
not_null_violation/sqlite database anywhere
    not null constraint failed _
not_null_violation/postgres database anywhere
    violates not-null constraint
foreign_key_violation database loose
    foreign key constraint
database_locked database anywhere
    database is locked | sqlite_busy
authentication/database database anywhere
    password authentication failed for user _ | access denied for user _
deadlock database loose
    deadlock detected | deadlock found | lock wait timeout

push_rejected/behind git anywhere
    rejected _ _ fetch first | non-fast-forward | tip of your current branch is behind
    remote contains work that you do
push_rejected/protected git anywhere
    hook declined | protected branch | protected branches | branch is protected
push_rejected/tag git anywhere
    rejected _ _ already exists
no_upstream git anywhere
    branch _ has no upstream | no tracking information for
merge_conflict git anywhere
    merge conflict in _ | conflict content
local_changes git stack
    local changes to following files would be overwritten
not_a_repository git anywhere
    not git repository
unknown_ref git loose
    src refspec _ does not match | pathspec _ did not match | unknown revision
    cannot find remote ref _ | invalid reference _
patch_failed edit anywhere
    patch does not apply | patch failed | hunk _ failed
text_not_found edit anywhere
    string to replace not found | cannot find string to replace | no match found for replacement
    cannot find expected lines | old_string not found | 0 occurrences found
text_not_unique edit anywhere
    matches of string to replace | multiple matches found
file_not_read edit anywhere
    file has not been read yet
file_changed edit anywhere
    modified since read | unexpectedly modified

windows_line_ends syntax anywhere
    bad interpreter ... no such file | \\r command not found | bash\\r no such file
command_not_found dependency anywhere
    command not found {} | {} command not found | sh {} not found | sh {} no such file
    {} is not recognized as | {} executable file not found | spawn {} enoent
    {} executable not found | env {} no such file | command {} not found | cannot run program {}
    cannot exec {} | no such file or directory {} exec | exec {} not found
unmatched_glob syntax anywhere
    sh no matches found ...
not_executable permission anywhere
    sh _ permission denied | sh permission denied _
missing_script config stack
    missing script _ | cannot find script _ | script not found _
missing_target build stack
    no rule to make target | unknown target _ | task _ not found in | know how to build task
unknown_option config stack
    unrecognized arguments {} | unrecognized option {} | unknown option {} | unknown flag {}
    no such option {} | invalid option {} | unexpected argument {} | illegal option {}
    unrecognized command-line option {} | flag provided but not defined {} | bad option {}
    unknown shorthand flag {} | option {} is unknown | unknown switch {}
missing_setting config loose
    _ unbound variable | _ parameter not set | environment variable ... not
    missing ... environment | improperlyconfigured | invalid configuration | unknown directive
    missing ... configuration
missing_fixture test stack
    fixture _ not found

module_system/import syntax anywhere
    cannot use import statement outside | cannot load es module
module_system/require runtime anywhere
    require is not defined in es module
module_system/esm_only runtime anywhere
    err_require_esm | require of es module | require() of es module
circular_import dependency stack
    partially initialized module | import cycle not allowed | circular import
missing_export dependency stack
    cannot import name {?} from {} | does not provide export named | is not exported by
    no matching export in | has no exported member | is not exported from
missing_export/subpath dependency stack
    is not defined by exports in {}
missing_attribute/module runtime stack
    module {} has no attribute {?}
missing_library/shared dependency anywhere
    {} cannot open shared object file | library not loaded {}
missing_library/link build anywhere
    ld cannot find {} | library not found for {}
missing_library/assembly dependency loose
    cannot load file or assembly {}
missing_extension database stack
    extension {} is not available | cannot open extension control file {}
unknown_resource_kind config stack
    no matches for kind {}
module_not_found dependency stack
    no module named {} | cannot find module {} | cannot find package {} | cannot resolve import {}
    cannot resolve {} in | cannot resolve {} from | cannot load such file {} | module {} not found
    cannot locate {} in @inc | provides package {} | package {} is not in std | cannot find gem {}
    package {} is not in goroot | package {} does not exist | there is no package called {}
    no such module {} | cannot find crate for {} | cannot locate package {}
    no matching package named {} | package configuration file provided by {}
    module not found ... cannot resolve {}
package_not_found dependency stack
    {} is not in this registry | {} is not in npm registry
class_not_found dependency stack
    classnotfoundexception {?} | noclassdeffounderror {?} | class {?} not found
version_not_found dependency stack
    satisfies requirement {} | no matching distribution found for {}
    no matching version found for {}
version_conflict dependency stack
    compatible versions for pod {} | compatible versions for gem {}
    conflicting dependencies | resolutionimpossible | version solving failed
    cannot find compatible versions
version_conflict/peer dependency loose
    eresolve | conflicting peer dependency
runtime_version dependency stack
    requires different python | unsupported engine | engine _ is incompatible | ebadengine
    unsupported class file major version | compiled by more recent version of java
    your ruby version is | unsupportedclassversionerror
glibc_version dependency anywhere
    version {} not found required by | libc.so.6 version {} not found
    libm.so.6 version {} not found | libstdc++.so.6 version {} not found
wheel_build dependency loose
    building wheel for {} | cannot build wheels for {}
system_python dependency anywhere
    externally-managed-environment | environment is externally managed
stale_lockfile dependency loose
    lockfile needs to be updated | frozen-lockfile | missing go.sum entry | are in sync
undefined_symbol build stack
    undefined reference to {?} | undefined symbol {?} | unresolved external symbol {?}
duplicate_symbol build stack
    multiple definition of _ | duplicate symbol _
undefined_name/class build stack
    cannot find symbol symbol class _
undefined_name/method build stack
    cannot find symbol symbol method _
undefined_name/variable build stack
    cannot find symbol symbol variable _

timeout/test timeout stack
    exceeded timeout of | test timed out in | timeout of _ exceeded | async callback was not invoked
timeout timeout loose
    timed out | etimedout | deadline exceeded | timeouterror | timeoutexception | timeout exceeded
    timeout expired | gateway timeout | timeoutexpired
authentication/ssh_key permission anywhere
    permission denied publickey
authentication permission loose
    unauthorized | authentication failed | invalid credentials | invalid api key | token expired
    authentication required | bad credentials
permission_denied permission loose
    accessdenied when calling {} operation | accessdeniedexception when calling {} operation
    permission denied | eacces | eperm | operation not permitted | access denied | forbidden
    access is denied | not authorized | read-only file system | accessdenied
file_not_found runtime loose
    cannot open include file {?} | {?} file not found | cannot load shared library {?}
    no such file or directory open {?} | no such file or directory {?} | {?} no such file
    no such file | enoent | filenotfoundexception | cannot find file | file not found

null_reference/property runtime stack
    cannot read properties of undefined reading {lib} | cannot read property {lib} of
    cannot read properties of null reading {lib} | cannot read properties of
    undefined is not object | null is not object
null_reference/attribute runtime stack
    nonetype object has no attribute {lib} | undefined method {lib} for nil
    undefined method {lib} for nil:nilclass | member function {lib} on null
null_reference runtime stack
    nullpointerexception | nullreferenceexception | attempt to index nil value
null_reference/other runtime loose
    nonetype | on none value | cannot set properties of | unexpectedly found nil | nil value
    is possibly undefined | is possibly null | cannot destructure property | undefined value
undefined_name runtime stack
    name {?} is not defined | {?} is not defined | undefined local variable or method _
undefined_name/go build stack
    ^ undefined _
undefined_name/other build loose
    cannot find _ in scope | undeclared | undefined variable _ | cannot find name
    not declared in this scope | unresolved reference _ | uninitialized constant _
    undefined function _
not_callable runtime stack
    {lib} is not function | _ object is not callable
not_iterable runtime stack
    {lib} is not iterable | _ object is not iterable
not_a_constructor runtime stack
    {lib} is not constructor
missing_attribute runtime loose
    object has no attribute {?} | type object _ has no attribute {?} | undefined method {lib}
    nosuchmethoderror {lib}
index_out_of_range runtime stack
    index out of range | index out of bounds | arrayindexoutofboundsexception
    index _ out of bounds
division_by_zero runtime stack
    division by zero | divided by 0 | divide by zero | zerodivisionerror
    arithmeticexception by zero
missing_key runtime loose
    keyerror {lib} | keyerror | key not found | undefined array key | key _ not found
wrong_arguments/missing type stack
    required positional argument | required positional arguments
wrong_arguments/keyword type stack
    unexpected keyword argument {?}
wrong_arguments type loose
    wrong number of arguments | too few arguments | too many arguments | not enough arguments
type_mismatch/cast type stack
    classcastexception | invalidcastexception
type_mismatch type loose
    is not assignable to | mismatched types | incompatible types | incompatible type | type mismatch
    cannot convert | unsupported operand | must be of type | no implicit conversion
    cannot use _ as | cannot be converted to
unused_name lint loose
    imported and not used | declared and not used _ | _ declared but not used | never used
    imported but unused | unused variable | unused import
invalid_data syntax loose
    jsondecodeerror | is not valid json | in json at position | end of json input | yamlexception
    mapping values are not allowed | scannererror | parsererror
syntax_error syntax loose
    unexpected token {} | syntaxerror | syntax error | parse error | indentationerror
    unexpected eof | missing separator | unterminated | unexpected end of | parsing error
assertion_failed test loose
    assertionerror | assertion failed | assertionfailederror | err_assertion | expect received
    assertion ... failed | ^ assert | comparisonfailure
test_failed test loose
not_found dependency loose
deprecation lint loose
    deprecated | deprecationwarning
"""

ANYWHERE, STACK, LOOSE = "anywhere", "stack", "loose"
OWN_SLOT, SUBJECT_SLOT, KNOWN_SLOT, LIBRARY_SLOT = _SLOTS = ("_", "{}", "{?}", "{lib}")
GAP, START = "...", "^"

Slots = dict[int, str]  # the position of a word, and the slot that it filled
IsGrammar = Callable[[int], bool]  # of the word at a position


class Condition(NamedTuple):
    """A row of the table, such as `missing_table/sqlite database anywhere`."""

    name: str = ""
    category: str = ""
    reach: str = LOOSE

    @property
    def sub_category(self) -> str:
        return self.name.partition("/")[0]


class _Phrase(NamedTuple):
    order: int
    parts: list[str]
    condition: Condition


def condition_named(name: str) -> Condition:
    """The row of the table with this name, or an empty one."""
    return _table()[0].get(name, Condition())


def find_condition(words: Sequence[str], is_grammar: IsGrammar) -> tuple[Condition, Slots]:
    """The first row with a phrase in these lower-case words, and the words that fill its slots.

    The row is an empty one if none matches. `is_grammar` says whether the word at a position is
    only part of the sentence, and so names no package or command.
    """
    by_word = _table()[1]
    for phrase in sorted(p for word in set(words) for p in by_word.get(word, ())):
        anchored = phrase.parts[0] == START
        parts = phrase.parts[anchored:]
        for start, word in enumerate(words[: 1 if anchored else None]):
            if word == parts[0] or parts[0] in _SLOTS:
                slots = _match(parts, words, start)
                if slots is not None and not _is_strained(slots, start, len(parts), is_grammar):
                    return phrase.condition, slots
    return Condition(), {}


def _is_strained(slots: Slots, start: int, length: int, is_grammar: IsGrammar) -> bool:
    """Whether an everyday word was taken for a subject, or for a name at the phrase's edge."""
    edges = (start, start + length - 1)
    return any(is_grammar(at) for at in slots if slots[at] == SUBJECT_SLOT or at in edges)


def _match(parts: Sequence[str], words: Sequence[str], start: int) -> Slots | None:
    slots: Slots = {}
    for at, part in enumerate(parts, start):
        if part == GAP:
            rest = parts[at - start + 1 :]
            if not rest:
                return slots | dict.fromkeys(range(at, len(words)), OWN_SLOT)
            tries = (_match(rest, words, i) for i in range(at, len(words)) if words[i] == rest[0])
            found = next((found for found in tries if found is not None), None)
            return None if found is None else slots | found
        if at >= len(words) or (part not in _SLOTS and part != words[at]):
            return None
        if part in _SLOTS:
            slots[at] = part
    return slots


@cache
def _table() -> tuple[dict[str, Condition], dict[str, list[_Phrase]]]:
    """The conditions by name, and each phrase under its longest word."""
    by_name: dict[str, Condition] = {}
    by_word: dict[str, list[_Phrase]] = {}
    condition, order = Condition(), 0
    for line in filter(None, CONDITIONS.splitlines()):
        if not line.startswith(" "):
            condition = Condition(*line.split())
            by_name[condition.name] = condition
            continue
        for phrase in line.split("|"):
            order += 1
            parts = phrase.split()
            anchor = max((part for part in parts if part not in _SLOTS and part != GAP), key=len)
            by_word.setdefault(anchor, []).append(_Phrase(order, parts, condition))
    return by_name, by_word
