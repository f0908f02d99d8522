"""Names that mean the same thing in every project, and so tell one error from another."""

from kb.diagnose.tables.words import word_set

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
