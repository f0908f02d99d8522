-- The inbox that commit 5710481 wrote when its hooks were given five invented sessions.
BEGIN TRANSACTION;
CREATE TABLE notes (session, key, value, time, PRIMARY KEY (session, key));
INSERT INTO "notes" VALUES('five','shown fix  49224040','',1797758460.0);
CREATE TABLE records (
    id PRIMARY KEY, status, session, goal, time, last_time, fixed_time DEFAULT 0, project,
    pattern, attempts DEFAULT 1, entry DEFAULT '', known DEFAULT '', steps DEFAULT '[]',
    tool, command, exit_code, diagnosis, output
);
INSERT INTO "records" VALUES('fb7c4dbf','fixed','one','404e7b64',1797757260.0,1797757440.0,1797757740.0,'shop','6e5f464f33f29caa',2,'','','["Edited cart.py: `a = 1` became `a = 2`", "Ran `touch `date +%F``", "Edited cart.py: added `price = `0``", "Edited old.py: removed `gone: 1`", "Edited .env", "Wrote new.py"]','Bash','python cart.py',1,'{"key_lines": ["KeyError: ''price''"], "key_line": "KeyError: <*>", "fingerprint": "6e5f464f33f29caa", "error_type": "KeyError", "code": "", "category": "runtime", "sub_category": "missing_key", "technology": "python", "severity": "high", "locations": ["cart.py:2"], "files": ["cart.py"], "statements": []}','Traceback (most recent call last):
  File "cart.py", line 2, in <module>
KeyError: ''price''');
INSERT INTO "records" VALUES('49224040','fixed','two','38cf89a0',1797757800.0,1797757920.0,1797758040.0,'shop','5344b1a53ab342c8',2,'','','["Ran `make db-reset`", "Ran `docker compose up -d db`"]','Bash','make seed',1,'{"key_lines": ["psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused"], "key_line": "error: connection to server at <*>, port <*> failed: Connection refused", "fingerprint": "5344b1a53ab342c8", "error_type": "", "code": "", "category": "network", "sub_category": "connection_refused", "technology": "postgres", "severity": "high", "locations": [], "files": [], "statements": []}','psql: error: connection to server at "localhost", port 5432 failed: Connection refused');
INSERT INTO "records" VALUES('57c19048','fixed','three','9830a314',1797758100.0,1797758100.0,1797758160.0,'shop','406f135da81bb8ac',1,'','','["Ran `uv run mypy src`"]','Bash','mypy src',1,'{"key_lines": ["bash: line 1: mypy: command not found"], "key_line": "sh: mypy: command not found", "fingerprint": "406f135da81bb8ac", "error_type": "", "code": "", "category": "dependency", "sub_category": "command_not_found", "technology": "mypy", "severity": "high", "locations": [], "files": [], "statements": []}','bash: line 1: mypy: command not found');
INSERT INTO "records" VALUES('c2f9c837','open','four','508f7fa8',1797758220.0,1797758340.0,0,'shop','fc9934d335152e5e',2,'','','[]','Bash','python job.py',1,'{"key_lines": ["ModuleNotFoundError: No module named ''yaml''"], "key_line": "ModuleNotFoundError: No module named ''yaml''", "fingerprint": "fc9934d335152e5e", "error_type": "ModuleNotFoundError", "code": "", "category": "dependency", "sub_category": "module_not_found", "technology": "python", "severity": "high", "locations": [], "files": [], "statements": []}','ModuleNotFoundError: No module named ''yaml''');
INSERT INTO "records" VALUES('3df0611a','open','five','38cf89a0',1797758460.0,1797758460.0,0,'shop','5344b1a53ab342c8',1,'','','[]','Bash','make seed',1,'{"key_lines": ["psql: error: connection to server at \"localhost\", port 5432 failed: Connection refused"], "key_line": "error: connection to server at <*>, port <*> failed: Connection refused", "fingerprint": "5344b1a53ab342c8", "error_type": "", "code": "", "category": "network", "sub_category": "connection_refused", "technology": "postgres", "severity": "high", "locations": [], "files": [], "statements": []}','psql: error: connection to server at "localhost", port 5432 failed: Connection refused');
CREATE TABLE steps (session, time, text);
INSERT INTO "steps" VALUES('one',1797757320.0,'Edited cart.py: `a = 1` became `a = 2`');
INSERT INTO "steps" VALUES('one',1797757380.0,'Ran `touch `date +%F``');
INSERT INTO "steps" VALUES('one',1797757500.0,'Edited cart.py: added `price = `0``');
INSERT INTO "steps" VALUES('one',1797757560.0,'Edited old.py: removed `gone: 1`');
INSERT INTO "steps" VALUES('one',1797757620.0,'Edited .env');
INSERT INTO "steps" VALUES('one',1797757680.0,'Wrote new.py');
INSERT INTO "steps" VALUES('two',1797757860.0,'Ran `make db-reset`');
INSERT INTO "steps" VALUES('two',1797757980.0,'Ran `docker compose up -d db`');
INSERT INTO "steps" VALUES('four',1797758280.0,'Edited job.py: `import yaml` became `import yaml # type: ignore`');
INSERT INTO "steps" VALUES('four',1797758400.0,'Ran `pip install pyyaml`');
CREATE INDEX steps_by_session ON steps (session, time);
CREATE INDEX open_records ON records (status, session, goal, time, last_time, id);
COMMIT;
PRAGMA user_version = 1;
