-- The inbox that commit ac8c506 wrote when its hooks were given five invented sessions.
BEGIN TRANSACTION;
CREATE TABLE answered (key PRIMARY KEY, mark);
CREATE TABLE notes (session, key, value, time, PRIMARY KEY (session, key));
INSERT INTO "notes" VALUES('one','heard 33deb214','1b8ac5b3',1797757740.0);
INSERT INTO "notes" VALUES('two','heard 24afdf53','1b8ac5b3',1797758040.0);
INSERT INTO "notes" VALUES('three','heard 13774fdf','1b8ac5b3',1797758160.0);
INSERT INTO "notes" VALUES('four','heard b3980871','1b8ac5b3',1797758400.0);
INSERT INTO "notes" VALUES('five','heard 24afdf53','1b8ac5b3',1797758460.0);
INSERT INTO "notes" VALUES('five','shown fix  92b43f7a','',1797758460.0);
CREATE TABLE records (
        id PRIMARY KEY, status, session, goal, time, last_time, fixed_time DEFAULT 0, project,
        pattern, attempts DEFAULT 1, entry DEFAULT '', known DEFAULT '', steps DEFAULT '[]',
        tool, command, exit_code, diagnosis, output
    , dead_ends DEFAULT '[]', last_step DEFAULT 0, watch DEFAULT '', routine DEFAULT 0);
INSERT INTO "records" VALUES('531397a1','fixed','one','4fc96cfd',1797757260.0,1797757440.0,1797757740.0,'shop','9-a3a506cd7c52078e',2,'','','["Edited cart.py: added `price = `0``", "Edited old.py: removed `gone: 1`", "Edited .env", "Wrote new.py"]','Bash','python cart.py',1,'{"key_lines": ["KeyError: ''price''"], "key_line": "KeyError: <*>", "fingerprint": "a3a506cd7c52078e", "error_type": "KeyError", "code": "", "category": "runtime", "sub_category": "missing_key", "technology": "python", "severity": "high", "locations": ["cart.py:2"], "files": ["cart.py"], "statements": []}','Traceback (most recent call last):
  File "cart.py", line 2, in <module>
KeyError: ''price''','["Edited cart.py: `a = 1` became `a = 2`", "Ran `touch `date +%F``"]',2,'',0);
INSERT INTO "records" VALUES('9950afff','fixed','two','96bfe1b4',1797757800.0,1797757920.0,1797758040.0,'shop','9-2ae160a9a9cf5c9f',2,'','','["Ran `docker compose up -d db`"]','Bash','make seed',1,'{"key_lines": ["psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused"], "key_line": "error: connection to server at <*>, port <*> failed: Connection refused", "fingerprint": "2ae160a9a9cf5c9f", "error_type": "", "code": "", "category": "network", "sub_category": "connection_refused", "technology": "postgres", "severity": "high", "locations": [], "files": [], "statements": []}','psql: error: connection to server at "localhost", port 5432 failed: Connection refused','["Ran `make db-reset`"]',7,'',0);
INSERT INTO "records" VALUES('c6649a82','fixed','three','3932fdfc',1797758100.0,1797758100.0,1797758160.0,'shop','9-4118bf7f68b0080b',1,'','','["Ran `uv run mypy src` instead"]','Bash','mypy src',1,'{"key_lines": ["bash: line 1: mypy: command not found"], "key_line": "sh: <*>: command not found", "fingerprint": "4118bf7f68b0080b", "error_type": "", "code": "", "category": "dependency", "sub_category": "command_not_found", "technology": "mypy", "severity": "high", "locations": [], "files": [], "statements": []}','bash: line 1: mypy: command not found','[]',0,'{"tried": ["mypy src"], "error": "bash: line 1: mypy: command not found", "in_the_code": false, "left": -1}',0);
INSERT INTO "records" VALUES('7973bfc6','open','four','d761d2e1',1797758220.0,1797758340.0,0,'shop','9-09c2430f812d618e',2,'','','[]','Bash','python job.py',1,'{"key_lines": ["ModuleNotFoundError: No module named ''yaml''"], "key_line": "ModuleNotFoundError: No module named <*>", "fingerprint": "09c2430f812d618e", "error_type": "ModuleNotFoundError", "code": "", "category": "dependency", "sub_category": "module_not_found", "technology": "python", "severity": "high", "locations": [], "files": [], "statements": []}','ModuleNotFoundError: No module named ''yaml''','["Edited job.py: `import yaml` became `import yaml # type: ignore` (this only silences a check)"]',10,'{"tried": ["python job.py"], "error": "ModuleNotFoundError: No module named ''yaml''", "in_the_code": false, "left": 3}',0);
INSERT INTO "records" VALUES('956d7ead','open','five','96bfe1b4',1797758460.0,1797758460.0,0,'shop','9-2ae160a9a9cf5c9f',1,'','','[]','Bash','make seed',1,'{"key_lines": ["psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused"], "key_line": "error: connection to server at <*>, port <*> failed: Connection refused", "fingerprint": "2ae160a9a9cf5c9f", "error_type": "", "code": "", "category": "network", "sub_category": "connection_refused", "technology": "postgres", "severity": "high", "locations": [], "files": [], "statements": []}','psql: error: connection to server at "localhost", port 5432 failed: Connection refused','[]',0,'{"tried": ["make seed"], "error": "psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused", "in_the_code": false, "left": 4}',0);
CREATE TABLE steps (session, time, text);
INSERT INTO "steps" VALUES('one',1797757320.0,'Edited cart.py: `a = 1` became `a = 2`');
INSERT INTO "steps" VALUES('one',1797757380.0,'Ran `touch `date +%F``');
INSERT INTO "steps" VALUES('one',1797757500.0,'Edited cart.py: added `price = `0``');
INSERT INTO "steps" VALUES('one',1797757560.0,'Edited old.py: removed `gone: 1`');
INSERT INTO "steps" VALUES('one',1797757620.0,'Edited .env');
INSERT INTO "steps" VALUES('one',1797757680.0,'Wrote new.py');
INSERT INTO "steps" VALUES('two',1797757860.0,'Ran `make db-reset`');
INSERT INTO "steps" VALUES('two',1797757980.0,'Ran `docker compose up -d db`');
INSERT INTO "steps" VALUES('three',1797758160.0,'Ran `uv run mypy src`');
INSERT INTO "steps" VALUES('four',1797758280.0,'Edited job.py: `import yaml` became `import yaml # type: ignore` (this only silences a check)');
INSERT INTO "steps" VALUES('four',1797758400.0,'Ran `pip install pyyaml`');
CREATE TABLE workarounds (project, key, kind, entry, program, data, UNIQUE (project, key));
INSERT INTO "workarounds" VALUES('shop','repair 9-2ae160a9a9cf5c9f','repair','','make','{"sightings": [{"session": "two", "time": 1797758040.0, "failure": "9950afff", "pattern": "9-2ae160a9a9cf5c9f", "error": "psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused", "failed": "make seed", "worked": "docker compose up -d db", "dead_ends": ["Ran `make db-reset`"]}], "agreeing": 1, "guard": {}, "dropped": 0}');
INSERT INTO "workarounds" VALUES('shop','instead 9-4118bf7f68b0080b','instead','','mypy','{"sightings": [{"session": "three", "time": 1797758160.0, "failure": "c6649a82", "pattern": "9-4118bf7f68b0080b", "error": "bash: line 1: mypy: command not found", "failed": "mypy src", "worked": "uv run mypy src", "dead_ends": []}], "agreeing": 1, "guard": {"command": "mypy src", "regex": "(?:^|[;&|(])\\s*mypy(?:\\s|$)", "action": "warn", "quiet_on": ["uv run mypy src"]}, "dropped": 0}');
CREATE INDEX steps_by_session ON steps (session, time);
CREATE INDEX open_records ON records (status, session, goal, time, last_time, id)
    ;
CREATE INDEX watched_records ON records (session, last_time, id, watch) WHERE watch != '';
CREATE INDEX workarounds_by_program ON workarounds (program);
COMMIT;
PRAGMA user_version = 2;
