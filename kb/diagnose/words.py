"""The lists of words and names that the rules of a diagnosis consult."""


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


# The words that error messages are made of. A word outside this list may be somebody's name.
#
# Most were found by counting: they occur in the messages of at least five of sixteen compilers,
# runtimes and tools. One form of a word stands for all its inflections.

VOCABULARY = """
abbreviation able abort about above absent absolute abstract accept acceptable access accessible
account ack acquire across action active actual actually add additional addr address adjust affect
after again against age agent aggregate agree algorithm alias aliases align alignment all alloc
allocate allocation allocator allow alphanumeric already also alt alternate alternative although
always ambiguous among amount analysis analyze anchor and annotation anonymous another any anymore
anything anyway api appear append application apply appropriate arbitrary architecture archive are
arg argument arithmetic around array ascii asked assertion assign assignment associated assume
async attach attempt attr attribute authentication authority auto automatic automatically available
avoid aware back background backslash backtrace backward bad balance bare base basic basis because
become been before begin behavior behind being belong below best better between beyond big billing
binary bind bits blob block body bool boolean borrow both bottom bound boundary brace bracket
branch break broken bucket buffer bug build built builtin bundle busy but byte bytecode cache
calculate call callable callback caller can cancel candidate cannot canonical capabilities capacity
capture case cast catch category caught cause cell cert certificate chain challenge change channel
char character chart check checksum child children chmod choice choose chosen chunk cipher circular
clash class clause clean cleanly cleanup clear client clock clone close closure cluster cmd code
coerced collation collect collection colon column combination combine come comma command comment
commit common compare comparison compatibility compatible compilation compile compiler complete
complex component compose compress compression compute concat concatenate concurrent condition
conditional config configuration configure conflict conform connect connection consider consistency
consistent const constant constraint construct construction constructor contact contain container
content context contiguous continuation continue control conversion convert cookie cookies
coordinates copy copyright core correct correctly correspond corrupt could count counter cpu crash
create creation credential critical crypto current currently curve custom cycle daemon data
database date datetime day dead deadlock debug decimal declaration declare decode decoder
decompress decompression decrypt decryption deep def default deferred define definition deflate
delayed delete delimiter denied depend dependency dependent deploy deployment deprecated depth
derived description descriptor deserialize desired dest destination destroy destructor detach
detail detect determine device diagnostic dict dictionary did diff differ difference different
digest digit dir direct direction directive directly directory dirty disable disconnect disk
dispatcher display distance distinct divide division dns document does doing domain done double
down download drift driver drop due dump duplicate duplication duration during dynamic dynamically
each earlier early echo edge edit effect effective either element else embed embedded emit empty
enable encode encoder encountered encrypted encryption end endpoint engine enough ensure enter
entire entity entropy entry enum env environment eof epoch equal equivalent err errno error escape
establish eval evaluate even event everything exact exactly exceed exceeds except exception exclude
exclusive exec executable execute execution exhausted exist exit expand expansion expect
experimental expire expiry explicit explicitly exponent export expose expr expression extend
extension external extra extract fail failure fall fallback false family far fatal fault feature
fetch few fewer field figure file filename filesystem filter final finalize find fingerprint finish
finite first fit fix fixture flag float flow flush follow for forbidden force foreign forget forgot
fork form format forward found four fraction fragment frame free from full fully function
functionality further future garbage gateway gave general generate generation generator generic get
gid give given global going good got grant graph greater group grow guaranteed guard had handle
handler handshake happen hard hardware has hash have head header heap held help here hex
hexadecimal hidden high hint history hit hold hook host hostname hour how however http huge
identification identifier identify identity idle ignore illegal image immediate immediately
immutable implement implementation implicit implicitly implied import important impossible
inaccessible include incoming incompatible incomplete inconsistent incorrect incorrectly increase
increment indent indentation index indicate indicator indices individual infer infinite info
information inherit init initial initialised initialization initialize initializer inline inner
input insecure insert inside inspect install instance instantiating instead instruction
insufficient int integer integrity intended interactive interface internal interpret interval into
invalid invalidate inverse invocation invoked ioctl irrecoverable iso issue issuer item iterate
iteration iterator its itself job join json jump just keep keepalive kernel key keyword kind know
known label language large larger last late later layer layout lazy lead leaf least left legacy len
length less letter level library license lifetime like likely limit line link lint list listen
listener literal little live load loader local locally locate location lock lockfile log logger
logic login long longer look lookup loop loss low lower mac machine macro made magic major make
malformed malloc manager mandatory manifest manual manually many map mark marker mask match math
max maximum may maybe mean meaningful meant mechanism member memory merge message met metadata
method middle might migrate migration mime min minimum minute mismatch missed mix mmap mode
modification modifier modify module modulus month more most mount move much multi multibyte
multipart multiple must mutable mutate mutually naive name namespace nan native near necessary need
negation negative neither nested network never new newer newline newly next nil node non nonce
nonzero nor normal not notation nothing notice notification notify now nul nullable number numeric
object obsolete obtain occur octal octet off offset old older omitted once one only opcode open
operand operating operation operator optimization optimize option optional order origin original
orphan other otherwise our out outdated outer outgoing output outside over overflow overlap
overload overridden override overwrite own owner ownership pack package packet padding page pair
panic parallel param parameter parent parentheses parenthesis parse parser part partial partially
particular pass passphrase password past path pathname pattern pause payload peer pem pending per
percentage perform perhaps permission permit phase phrase pid ping pinned pipe pipeline place
placeholder plain platform please plugin plus pod point pointer policy poll pool port portable
position positional positive posix possible possibly post potentially power pre precede precision
predicate prediction preferred prefix prepare present prevent previous previously primary prime
primitive print prior priority private privilege probably problem process processor produce product
profile program progress prompt propagate proper properly property protecting protection protocol
provide provider proxy ptr public publish pull purpose push put qualified qualifier query queue
quota quote raise ran random range rate rather raw reach reachable read readable reader ready real
reason rebase receive receiver recent recipient recognized recommended record recover recovery
recursion recursive recursively redirect redirection reduced ref refer reference refresh refuse
regex regexp region register registration registry regular rejected related relation relative
release relevant remain remote removal remove rename render renegotiation repeat replace
replacement replay report repository represent representation request require reseed reserved reset
resize resolution resolve resolver resource response rest restart restore restricted restrictions
result resume retrieve retry return reuse reverse revocation revoked rewind right role rollback
root rotate routine row rule run runtime safe safety said salt same satisfy save scalar scan
schedule scheduler schema scheme scope script search second secret section secure security see seed
seek seem seen segment segmentation select selection selector self semicolon send sender sense sent
sentinel separator sequence serialization serialize server service session set setter settings
setup shallow shape share shell shift short shorthand should show shutdown side sign signal
signature signer simple simply since single site size skip slash sleep slice slot slow small
smaller snapshot socket some something sort source space sparse spawn spec special specific
specification specifier specify split square ssl stable stack stage stale stamp standalone standard
start startup stash stat statement static statically statistics status std stderr stdin stdio
stdout step still stop storage store str strategy stream strict strings strip struct structure
stuck style subcommand subject subscript subscription subset subtype success successful
successfully such sufficient suffix suitable suite sum super supply support suppress sure surrogate
surrounding suspend swap switch symbol symbolic symlink symmetric sync syntax syscall system tab
table tag tail take taken target task tcp tell temp template temporary tensor term terminal
terminate termination terminator test text than that the their them then there therefore these they
third this those though thread three threshold throttle through throw thus time timeout timer
timestamp timezone tls together token too took top total touch trace tracked trailer trailing
transaction transfer transition translate translation transparency transport treat tree tried
trigger true truncate trust try tuple turn twice two type typically typo uid unable unary
unauthorized unavailable unbound unclosed undeclared undefined under underflow underlying
underscore understand unexpected unexpectedly unfinished unhandled unhealthy unicode uninitialized
unique unit universal unknown unless unload unmerged unmet unnamed unpack unqualified unreachable
unrecognized unresolved unsafe unset unsigned unspecified unstaged unsupported unterminated until
untracked untrusted unused unwrap update upgrade upload upper upstream uri url usable usage use
used useful user username using usually valid validate validation value var variable variadic
variant vector verbatim verbose verification verify version very via view violate violation virtual
visibility visible void volume vtable wait walk want warn warnings was watch way weak week well
were what wheel when where whether which while whitespace whole whose wide width wildcard will
window with within without word work worker workspace would wrap wrapper writable write writeable
writer written wrong year yet yield you your zero zip zone
"""


# Names that mean the same thing in every project, and so tell one error from another.

_SERVICES = """
    22=ssh 25=smtp 53=dns 587=smtp 1433=sqlserver 1521=oracle 1883=mqtt 2181=zookeeper 2375=docker
    2376=docker 2379=etcd 3306=mysql 4222=nats 4317=otlp 4444=selenium 4566=localstack 5432=postgres
    5433=postgres 5672=rabbitmq 6333=qdrant 6379=redis 6380=redis 6443=kubernetes 7687=neo4j
    8086=influxdb 8123=clickhouse 8200=vault 8500=consul 9042=cassandra 9092=kafka
    9200=elasticsearch 11211=memcached 11434=ollama 26257=cockroachdb 27017=mongodb
"""
PORTS = dict(service.split("=") for service in _SERVICES.split())

# Names that stand for one thing: the fix for a missing `sqrt` is the fix for a missing `pow`.
_GROUPS = {
    "libm": "sqrt pow sin cos tan asin acos atan atan2 exp log log2 log10 floor ceil round fmod "
    "hypot cbrt sqrtf powf sinf cosf expf logf tanh",
    "pthread": "pthread_create pthread_join pthread_detach pthread_cancel sem_init sem_wait",
    "libdl": "dlopen dlsym dlclose dlerror",
    "dom": "document window navigator localstorage sessionstorage htmlelement",
    "test-globals": "describe it expect beforeeach aftereach beforeall afterall",
    "__dirname": "__filename",
    "postgres": "postgresql",
    "mongodb": "mongo mongod",
}
ALIASES = {name: group for group, names in _GROUPS.items() for name in names.split()}

WELL_KNOWN = word_set("""
    main winmain require module exports process buffer global fetch crypto structuredclone
    __dirname textencoder regeneratorruntime primordials react jquery $ jest vi
    package.json package-lock.json yarn.lock pnpm-lock.yaml tsconfig.json cargo.toml go.mod go.sum
    pyproject.toml setup.py requirements.txt gemfile composer.json pom.xml build.gradle makefile
    cmakelists.txt dockerfile docker-compose.yml mix.exs pubspec.yaml chart.yaml .env
    autoload.php docker.sock
    docker podman kubernetes kubectl helm terraform ansible nginx apache git github gitlab ssh
    postgres mysql mariadb sqlite sqlite3 redis mongodb kafka rabbitmq elasticsearch aws gcloud
    azure openssl curl wget ffmpeg cuda cudnn java node npm yarn pnpm python pip ruby php perl
    cargo rustc gcc clang cmake gradle maven xcode chrome chromium firefox playwright puppeteer
    numpy pandas scipy torch torchvision tensorflow keras jax transformers sklearn scikit-learn
    matplotlib pillow pil cv2 opencv-python yaml pyyaml requests urllib3 httpx aiohttp django flask
    fastapi werkzeug jinja2 markupsafe pydantic sqlalchemy psycopg2 mysqlclient celery boto3
    botocore setuptools distutils pkg_resources wheel pytest typing typing_extensions collections
    cryptography lxml grpcio protobuf openai langchain huggingface_hub click attrs importlib
    react-dom next vue svelte angular express webpack vite rollup esbuild babel typescript eslint
    lodash axios prisma sharp bcrypt canvas node-sass sass tailwindcss postcss electron
    rails rake bundler nokogiri pg mysql2 puma laravel symfony spring lombok junit tokio serde
    kotlin
""")

# Module names that every other project has for its own code.
OWN_MODULES = word_set("""
    api app apps backend bin common components config conftest core dist example helpers internal
    lib main models pkg scripts server services settings shared src test tests tools util utils
""")

ERRNO_CODES = word_set("""
    EACCES EADDRINUSE EADDRNOTAVAIL EAGAIN EAI_AGAIN EBADENGINE EBADF EBADPLATFORM EBUSY
    ECONNABORTED ECONNREFUSED ECONNRESET EEXIST EHOSTUNREACH EINTEGRITY EINVAL EIO EISDIR
    EJSONPARSE ELOOP EMFILE ENAMETOOLONG ENEEDAUTH ENETUNREACH ENOBUFS ENOENT ENOMEM ENOSPC ENOTDIR
    ENOTEMPTY ENOTFOUND ENOTSUP EOTP EOVERRIDE EPERM EPIPE EPROTO ERESOLVE EROFS ESRCH ETARGET
    ETIMEDOUT EUNSUPPORTEDPROTOCOL EUSAGE EXDEV
""")

# These codes cover many different errors. Any other code of a compiler or linter names just one.
BROAD_CODES = word_set("""
    misc syntax E999 E9999 ERR_ASSERTION ERR_INVALID_ARG_TYPE ERR_INVALID_ARG_VALUE HY000 42000
    23000 MSB3073 MSB4018 MSB3021 TS1005 SC1073 SC1072 SC1009 typecheck -Werror -fpermissive
    E400 E403 E404 E500 1064 42601 P2010
""")

# Letters and digits that look like an error code and are not.
NOT_CODES = ("SHA", "AES", "RSA", "ISO", "RFC", "UTF", "X509", "PEP", "CP", "RS", "HS", "ES", "CVE")

# Files of these types are mostly a project's own source and data.
OWN_FILES = (
    *(".c", ".cpp", ".cs", ".css", ".go", ".java", ".js", ".jsx", ".php", ".py", ".rb", ".rs"),
    *(".sh", ".ts", ".tsx", ".vue", ".csv", ".db", ".html", ".json", ".log", ".md", ".png"),
    *(".toml", ".txt", ".xml", ".yaml", ".yml"),
)

# A file under one of these belongs to a library, or to the language itself.
THIRD_PARTY = ("node_modules", "-packages", "/lib/python", "/vendor/", "/gems/", "/.cargo/")
VENDORED = (
    *THIRD_PARTY,
    *("/usr/lib/", "/usr/local/lib/", "/usr/include/", "/usr/share/", "/rustc/", "/pkg/mod/"),
    *("/usr/local/go/", "node:", "internal/modules/", "<"),
)
