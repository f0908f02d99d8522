"""Words with a special part in an error message."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They carry nothing, and are left out of fingerprints.
FILLERS = word_set("""
    a an the this that these those it its is are was were be been being am has have had do does
    did will would should could can may might of to in on at by for from with as into and or but
    if so than then there here such any some s while when which you your i we my our me please
    sh line lines col column char near error errors err fatal exception exceptions uncaught
    unhandled caught thrown throw raised warning warn errno ms sec seconds out promise
    caused e
""")

# They say that something failed, but not what: a line with nothing else is a wrapper's trailer.
GENERIC = word_set("""
    not abort above additional after again attempt below build child code command compile
    compilation complete completed detail down due during emit encounter end execute execution
    exit failure finish find follow following further generate get goal got happen info
    information internal issue job last log make message more most non non-zero nonzero now occur
    one other output pass previous problem process program project reason recent recipe report
    result return run runtime script see shut signal skip something start startup status step
    stop subprocess success successful successfully suite summary target task terminate test
    thread total trace traceback try unexpected unknown went wrong zero two found take took panic
    assert assertion expect expected actual receive received equal left right true false want
""")

# They say that something went wrong.
TROUBLE = word_set("""
    abort aborted aborting already ambiguous bad blocked broken cannot conflict conflicting
    conflicts corrupt corrupted crash crashed deadlock declined denied deprecated disallowed
    duplicate err error errors exceeded exceeds exception exhausted expected expired fail failed
    failing fails failure fatal fault forbidden illegal impossible incompatible incomplete
    inconsistent incorrect insufficient invalid killed locked malformed mismatch mismatched missing
    must never no not overflow panic panicked problem refused refusing rejected required requires
    timed timeout too unauthorized unavailable unbound unclosed undeclared undefined unexpected
    unhealthy uninitialized unknown unmet unreachable unrecognized unrecognised unresolved
    unsupported unterminated unused violates violation wrong
""")

# These are as common in notices as in errors.
MILD = word_set("already expected must never no not problem required requires too")

# Ways to say "cannot", which one tool changes between its versions.
CANNOT = ("can't", "couldn't", "can not", "could not", "unable to", "failed to")

# Different words for one thing.
SYNONYMS = {
    **dict.fromkeys(("cannot", "no", "never", "failed", "fail", "fails", "failing"), "not"),
    **dict.fromkeys(("found", "locate", "located"), "find"),
    **dict.fromkeys(("none", "nonetype", "nil", "nil:nilclass", "nullptr", "undef"), "null"),
    **dict.fromkeys(("folder", "dir"), "directory"),
    **dict.fromkeys(("timed", "timeouts"), "timeout"),
    **dict.fromkeys(("unrecognised", "unrecognized"), "unknown"),
    **dict.fromkeys(("arg", "args"), "argument"),
    "config": "configuration",
    "db": "database",
}

# Two messages that differ in one of these pairs are different errors, however long they are.
OPPOSITES = """
    many/few many/enough large/small long/short high/low old/new before/after read/write
    minimum/maximum min/max open/close import/export client/server input/output start/stop
    overflow/underflow encode/decode push/pull create/delete insert/delete request/response
    public/private lock/unlock serialize/deserialize upload/download source/destination
"""

# The word after one of these names something of the project's own.
OWN_KINDS = word_set("""
    alias attribute bucket branch chart class column constraint container database deployment
    field file fixture folder function host identifier index key label member method model
    namespace object parameter pod property queue ref refspec relation release remote resource
    revision role route schema script secret stack table tag target task topic type user variable
    view volume
""")

# The word beside one of these, in a line that says it is absent, tells one error from another.
SHARED_KINDS = word_set("""
    binary command crate dependencies dependency distribution driver engine executable extension gem
    header library loader module modules package packages plugin preset program provider requirement
    tool
""")

# Which of these a message names changes from one case of a mistake to the next.
VALUE_TYPES = word_set("""
    str string int integer float double number bool boolean list array dict hash tuple bytes char
""")

# In quotes these are the language's own words, not somebody's names.
LITERALS = VALUE_TYPES | word_set("""
    none nonetype null nil undefined set object function void any never unknown coroutine
    export import await async return else const let class def end fi done then do eof
""")

# These types are raised for all sorts of reasons, so they say little without their message.
BROAD_TYPES = word_set("""
    error exception throwable runtimeerror runtimeexception standarderror typeerror valueerror
    argumenterror illegalstateexception illegalargumentexception invalidoperationexception
    argumentexception executionexception completionexception invocationtargetexception oserror
    ioerror ioexception syntaxerror referenceerror rangeerror attributeerror importerror nameerror
    operationalerror programmingerror integrityerror databaseerror dataerror internalerror
    sqlexception psqlexception pdoexception sqliteerror validationerror assertionerror parseerror
    assertionfailederror calledprocesserror aggregateerror aggregateexception usageerror httperror
    clienterror apierror commanderror systemexit errorexception compileerror nomethoderror
    taskexecutionexception gradleexception mojofailureexception mojoexecutionexception winerror
""")

# A line or a sentence that starts like this gives advice; it does not state the error.
ADVICE = (
    *("hint:", "help:", "note:", "= note", "= help", "tip:", "usage:", "see ", "try ", "try:"),
    *("please ", "did you ", "do you ", "perhaps ", "maybe ", "make sure", "consider ", "if you "),
    *("if this ", "for more ", "for further ", "for help", "to see ", "to fix ", "to learn "),
    *("you can ", "you may ", "you might ", "you should ", "use ", "run ", "re-run ", "rerun "),
    *("check ", "learn more", "read more", "more info", "visit ", "refer to", "background on "),
    *("this is usually", "this is likely", "this is probably", "this is related", "this usually"),
    *("this error originates", "this happens", "this may ", "this might ", "this can ", "ensure "),
    *("a complete log", "the above exception", "during handling of", "the error below", "is the "),
    *("the error appears to be", "the offending line", "rspec ./"),
    *("suggestion:", "solution:", "possible solution", "have you ", "are you ", "emitted '"),
    *("searched in the following", "required by:", "specify "),
)

# What a wrapper prints around the real error. Such a line counts only when there is nothing else.
# Add no rows: an exit status, a count of failures and a headline over its cause are read by shape.
TRAILERS = (
    *("failed to push some refs", "could not compile `", "error is not recoverable", "elifecycle"),
    *("err_test_f", "configuring incomplete", "could not read from remote repository"),
    *("metadata-generation-failed", "error while generating package metadata"),
    *("jest encountered an unexpected", "jest failed to parse", "failed to import test module"),
    *("while importing test module", "error collecting", "compilation aborted"),
    *("compilation failed in require", "automatic merge failed", "module build fa"),
    *("a problem occurred", "an error occurred while loading", "rake aborted"),
    *("some files/attrs were not transferred", "waiting for unfinished jobs", "build stopped"),
    *("validation error for", "validation errors for", "building wheel for", "build wheels for"),
    *("chefbuilderror", "could not resolve all ", "triggeruncaughtexception"),
    *("unhandled 'error' event", "what went wrong", "could not create an instance of"),
    *("could not determine the dependencies of", "error waiting for container"),
    *("an ant buildexception", "failed at the "),
)
