"""Seeded fake secrets, and the surroundings that they are met in. The benchmark uses them too."""

import base64
import json
import random
import shlex
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
SYMBOLS = "!#$%&()*+,-./:;<=>?@[]^_{|}~"
TELLING_LENGTH = 6  # this many of a secret's characters in a row count as a leak

NAMES = (
    *("DB_PASSWORD", "POSTGRES_PASSWORD", "SMTP_PASS", "SECRET_KEY", "API_KEY", "JWT_SECRET"),
    *("password", "db_password", "clientSecret", "apiKey", "access_token", "MYSQL_PWD"),
)
# `@N` stands for a name, and `@S` for the secret.
SURROUNDINGS = (
    *("@N=@S", "@N='@S'", '@N="@S"', "export @N='@S' && make", "@N=@S\r\nPORT=80\r\n"),
    *("docker run -e @N=@S app", "ENV @N @S", "$env:@N = '@S'", "@N=${@N:-@A}"),
    *("@N: @S", "db:\n  @N: '@S'\n  port: 5432", "@N: |\n  @S", "    - @N=@S"),
    "- name: @N\n  value: @S",
    '- name: @N\r\n  value: "@S"\r\n',
    '{"name":"@N","value":"@S"}',
    '{\n  "Name": "@N",\n  "Value": "@S"\n}',
    "ParameterKey=@N,ParameterValue=@S",
    'variable "@N" {\n  type    = string\n  default = "@S"\n}',
    *('{"@N": "@S", "port": 1}', "{'@N': '@S'}", '{\\"@N\\":\\"@S\\"}', "'@N' => '@S',"),
    *("@N          = @S", '@N               = "@S"', "[db]\n@N = @S\nport = 1"),
    *('@N: str = "@S"', 'const @N: string = "@S";', 'var @N string = "@S"', '@N := "@S"'),
    *('os.environ["@N"] = "@S"', 'os.getenv("@N", "@S")', "define('@N', '@S');"),
    *("<@N>@S</@N>", '<add key="@N" value="@S" />', '<db @N="@S"/>'),
    "<key>@N</key>\n<string>@S</string>",
    "postgres://app:@S@db.example.com/app",
    "SMTP_URL=smtp://me@example.com:@S@mail.example.com",
    '{"url":"redis://:@S@cache:6379/0","owner":"me@example.com"}',
    "GET /v1?user=a&access_token=@A&page=2",
    "dial app:@S@tcp(db:3306)/app",
    "host=db user=app password=@S dbname=app",
    "Server=db;User Id=sa;Password=@S;Initial Catalog=app",
    "jdbc:mysql://db/app?user=app&password=@S&useSSL=true",
    "sqlplus app/@S@db",
    *("mysql -uroot -p@S", "mysqldump -u root -p'@S' app", "redis-cli -h db -a @S ping"),
    *("docker login -u me -p '@S' example.com", "sshpass -p '@S' ssh db", "mongosh -u app -p @S"),
    *("sqlcmd -S db -U sa -P '@S'", "curl -sS \\\n  -u 'me:@S' localhost", "deploy --token @S"),
    *("login --password=@S", "keytool -storepass @S", "openssl rsa -passin pass:@S"),
    *("echo '@S' | docker login --password-stdin", '["--password", "@S"]'),
    "CREATE USER app WITH PASSWORD '@S';",
    "ALTER USER 'app'@'%' IDENTIFIED BY '@S';",
    *("Authorization: Bearer @A", "-H 'X-Api-Key: @S'", "Cookie: session=@A; theme=dark"),
    *("machine example.com login me password @S", "requirepass @S", "db:5432:app:app:@S"),
    *("\x1b[36m@N\x1b[0m=\x1b[32m@S\x1b[0m", "@N='@S"),
    *("pushed with @T", "log: \x1b[31m@T\x1b[0m", "https://@T@example.com/shop.git"),
)

# Rarer shapes, most of which the rules know only by a name or a random string nearby.
RARER_SURROUNDINGS = (
    *("+@N=@S", "12:@N=@S", "web_1  | @N=@S", 'declare -x @N="@S"', 'set "@N=@S"'),
    *("@N ?= @S", 'Environment="@N=@S"', "ARG @N=@S", "fly secrets set @N='@S' -a shop"),
    *("java -Dspring.datasource.password=@S -jar app.jar", "helm install --set db.password=@S"),
    *("kubectl create secret generic db --from-literal=@N='@S'", "terraform apply -var '@N=@S'"),
    *("aws ssm put-parameter --name /shop/@N --value '@S'", "gh secret set @N --body '@S'"),
    *("npm config set //registry.example.com/:_authToken @A", "vault login @A"),
    *("wget --http-password='@S' localhost", "lftp -u me,@S files", "net use Z: /user:me @S"),
    *("echo 'app:@S' | chpasswd", "gpg --batch --passphrase '@S' -d a.gpg", "zip -P @S a.zip a"),
    *("Settings(host='db', @N='@S', port=5432)", "Config{Host:db @N:@S Port:5432}"),
    *('Config { @N: "@S", port: 5432 }', "map[@N:@S user:app]", ':@N => "@S"', '{:@N "@S"}'),
    *('headers.put("@N", "@S");', 'builder.setPassword("@S");', '#define @N "@S"'),
    *('private static final String @N = "@S";', 'val @N: String = "@S"', "@N <- '@S'"),
    *('@N = (\n    "@S"\n)', '"@N": [\n  "@S"\n]', "@N = <<EOF\n@S\nEOF"),
    *('smtp.login("me@example.com", "@S")', 'DriverManager.getConnection(url, "app", "@S")'),
    *("- value: @S\n  name: @N", "- { name: @N, value: '@S' }", "@N: &default @S"),
    *('  ~ @N = "old" -> "@S"', "| @N | @S |", "**@N:** `@S`", "@N\t@S", "@N,@S"),
    '<property name="@N">\n  <value>@S</value>\n</property>',
    '<wsse:Password Type="PasswordText">@S</wsse:Password>',
    "DefaultEndpointsProtocol=https;AccountName=shop;AccountKey=@A;EndpointSuffix=example.com",
    "Driver={ODBC Driver 18};Uid=sa;Pwd={@S};",
    "mongodb+srv://app:@S@a.example.com:27017,b.example.com/shop?retryWrites=true",
    "grant_type=client_credentials&client_id=shop&client_secret=@A",
    "https://files.example.com/a.zip?X-Amz-Expires=60&X-Amz-Signature=@A",
    *("> Proxy-Authorization: Basic @A", "PRIVATE-TOKEN: @A", "Authorization:[Bearer @A]"),
    *("CREATE LOGIN app WITH PASSWORD = N'@S'", "db.createUser({user: 'app', pwd: '@S'})"),
    "INSERT INTO users (name, password) VALUES ('app', '@S');",
    *("Incorrect API key provided: @A", "Your temporary password is: @S", "Unseal Key 1: @A"),
)

# No rule is fitted to these, so they measure how the rules do on shapes that they do not know.
UNSEEN_SURROUNDINGS = (
    *("[pid 412] env: @N=@S", "@N=@S npm start", "heroku config:set @N=@S", "--build-arg @N=@S"),
    *("readonly @N='@S'  # rotate", "setenv @N '@S'", "env: { @N: '@S' }", "@N += @S"),
    *('[Environment]::SetEnvironmentVariable("@N", "@S")', 'ENV["@N"] ||= "@S"'),
    *('System.setProperty("@N", "@S");', 'let @N = String::from("@S");', "$@N = '@S';"),
    *('config :shop, Repo, @N: "@S"', "this.@N = `@S`;", "@N: !!str @S", "@N: >-\n    @S"),
    *("E       AssertionError: assert {'@N': '@S'} == {}", "@N = '@S', user = 'app'"),
    *("level=debug msg=connecting @N=@S host=db", '"Env": ["PATH=/bin", "@N=@S"]'),
    *("    @N:  @S\n    PORT:  80", "@N ........ @S", "@N => @S", '(@N . "@S")'),
    *('<input name="@N" type="hidden" value="@S">', '<Parameter Name="@N">@S</Parameter>'),
    *("amqps://app:@S@mq:5671/%2f", "pip install -i https://me:@S@example.com/simple shop"),
    *("http_proxy=http://CORP\\me:@S@proxy:3128", "cache:6380,password=@S,ssl=True"),
    *("curl -d 'user=me&password=@S' localhost", "curl -F 'token=@A' localhost"),
    *("psql 'host=db password=@S'", "influx -username app -password '@S'", "smbpasswd -w @S"),
    *("az login --service-principal -u app -p '@S' --tenant shop", "ngrok authtoken @A"),
    *("nmcli dev wifi connect home password '@S'", "mc alias set s3 localhost minio @A"),
    *("docker exec db mysql --user=root --password='@S'", "echo @S | base64"),
    *("ALTER ROLE app ENCRYPTED PASSWORD '@S';", "CHANGE MASTER TO MASTER_PASSWORD='@S';"),
    *("X-Vault-Token: @A", "Set-Cookie: sid=@A; HttpOnly", 'Authorization: Token token="@A"'),
    *("GENERATED ROOT PASSWORD: @S", "Using generated security password: @A"),
    *("The token @A has expired", "I logged in as admin with @S", "default login me password @S"),
)


class Sample(NamedTuple):
    text: str
    secret: str
    surrounding: str


def _drawn(chance: random.Random, alphabet: str, length: int) -> str:
    return "".join(chance.choices(alphabet, k=length))


def opaque_value(chance: random.Random) -> str:
    """What a service issues: letters and digits, hexadecimal or base64."""
    return chance.choice(
        [
            _drawn(chance, LETTERS_AND_DIGITS, chance.randint(20, 40)),
            chance.randbytes(20).hex(),
            base64.b64encode(chance.randbytes(32)).decode(),
        ]
    )


def password(chance: random.Random) -> str:
    """What a password manager makes. A third start with a symbol, as placeholders do."""
    rest = _drawn(chance, LETTERS_AND_DIGITS + chance.choice(["", SYMBOLS]), chance.randint(11, 23))
    return chance.choice(chance.choice([LETTERS_AND_DIGITS, string.ascii_letters, SYMBOLS])) + rest


def provider_token(chance: random.Random) -> str:
    prefix = chance.choice(["gh" + "p_", "gl" + "pat-", "sk-" + "proj-", "xo" + "xb-", "np" + "m_"])
    return prefix + _drawn(chance, LETTERS_AND_DIGITS, 36)


def _in_json_log(text: str) -> str:
    return json.dumps({"level": "error", "message": text})


def _in_shell_string(text: str) -> str:
    return text if "\n" in text else shlex.join(["sh", "-c", text])


def _between_lines(text: str) -> str:
    return f"Reading settings\n{text}\nError: connection refused"


WRAPPERS: tuple[Callable[[str], str], ...] = (str, _between_lines, _in_json_log, _in_shell_string)


def samples(
    seed: int, rounds: int = 1, surroundings=SURROUNDINGS, wrappers=WRAPPERS
) -> Iterator[Sample]:
    """A fresh secret in each surrounding, for each round. `@A` is opaque, and `@T` a token."""
    chance = random.Random(seed)
    for surrounding in surroundings * rounds:
        if "@T" in surrounding:
            slot, secret = "@T", provider_token(chance)
        elif "@A" in surrounding:
            slot, secret = "@A", opaque_value(chance)
        else:
            slot, secret = "@S", chance.choice([password, password, opaque_value])(chance)
        text = surrounding.replace("@N", chance.choice(NAMES)).replace(slot, secret)
        yield Sample(chance.choice(wrappers)(text), secret, surrounding)


def pieces_of(secret: str) -> set[str]:
    last_start = len(secret) - TELLING_LENGTH
    return {secret[start : start + TELLING_LENGTH] for start in range(last_start + 1)}


def leaks(secret: str, text: str) -> bool:
    return any(piece in text for piece in pieces_of(secret))
