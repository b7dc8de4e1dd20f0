-- {"decision": {"command_id": "second-yes", "run_id": "voted", "approval_id": "approval_d2365700391629714bca9dd0", "verdict": "approve", "by": "bob"}, "pause_id": "e5c9bbbf0696", "upload": "upload:b1941b2f6636ed59f32d7b16713876c2", "cookie": "runkeel-8000=d6d15526000a465982d6c56c9a459ee26f8dc12df8087ee0", "keys": {"export D": "09e08da689e488e3ad879ed954fb0796", "export never": "54d803b159f3d133b58a1ba7353e6b19", "export C": "8586a4705b49239f09a8427f12b8a555", "remind 1": "f9fd557cb4058ba24bd83b9ada3ccb68", "export I": "11a46000704b1e46f31dc73c8f273ee8", "export P": "9d211f52e8b11ca38176b6fe74a7dcb6", "ship B": "64f1cc34f61806b1edda604078fd8baa", "export U": "577e262c9fac32f07ed96a1b06540a7d", "export E": "aafe3dfe6838003985a2d460dc0e3e4e", "label 1": "cb425471b2420341460f9ac219400034"}, "at": 1798689817884762}
BEGIN TRANSACTION;
CREATE TABLE "runkeel_agents" (
	name TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	priced BOOLEAN NOT NULL, 
	registered_at BIGINT NOT NULL, 
	worker_schema TEXT, limits TEXT, limits_changed_at BIGINT, 
	PRIMARY KEY (name), 
	CONSTRAINT "a runkeel 0.1.0 worker cannot use this database: upgrade it" CHECK (worker_schema IS NOT NULL)
);
INSERT INTO "runkeel_agents" VALUES('courier','2bb17de5df949b6f',1,1798689765134540,'0022','{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}',1798689764947187);
INSERT INTO "runkeel_agents" VALUES('desk','5f082ce0439d7546',1,1798689765162095,'0022','{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3},"v1":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3},"v2":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}',1798689764994165);
INSERT INTO "runkeel_agents" VALUES('on-a-model-that-is-busy','f95d1196a3daa99d',1,1798689765177584,'0022','{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}',1798689765030487);
INSERT INTO "runkeel_agents" VALUES('on-a-model-that-is-down','25dcb4d0d7164901',1,1798689765180050,'0022','{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}',1798689765053248);
CREATE TABLE runkeel_bookmarks (
	name TEXT NOT NULL, 
	position BIGINT NOT NULL, 
	held_until BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE runkeel_budgets (
	period TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	cap BIGINT NOT NULL, 
	spent BIGINT DEFAULT 0 NOT NULL, 
	reserved BIGINT DEFAULT 0 NOT NULL, 
	warned_cap BIGINT, credited BIGINT DEFAULT 0 NOT NULL, agent TEXT, lifted BOOLEAN DEFAULT false NOT NULL, raised_at BIGINT, 
	PRIMARY KEY (period, tenant)
);
INSERT INTO "runkeel_budgets" VALUES('2026-12','default',100000000000,15130000,19399000,NULL,0,'desk',0,NULL);
CREATE TABLE runkeel_charges (
	at BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	tenant TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	model TEXT NOT NULL, 
	steps INTEGER DEFAULT 0 NOT NULL, 
	input_tokens BIGINT DEFAULT 0 NOT NULL, 
	cached_tokens BIGINT DEFAULT 0 NOT NULL, 
	output_tokens BIGINT DEFAULT 0 NOT NULL, 
	cost BIGINT, 
	estimated BOOLEAN DEFAULT false NOT NULL, period TEXT, credit TEXT, batch TEXT, agent_version TEXT, 
	PRIMARY KEY (at, run)
);
INSERT INTO "runkeel_charges" VALUES(1798689765555711,1,'default','desk','small',1,545,0,6,557000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689765709532,2,'default','desk','small',1,546,0,7,560000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689765844828,3,'default','desk','small',1,556,0,14,584000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689765895523,4,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689766095240,5,'default','courier','small',1,87,0,6,99000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689766142783,6,'default','desk','small',1,545,0,6,557000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689766374519,7,'default','desk','small',1,545,0,5,555000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689766447185,8,'default','desk','small',1,545,0,6,557000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689766592553,8,'default','desk','small',1,599,0,31,661000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689766657715,9,'default','desk','small',1,545,0,6,557000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689767073327,11,'default','desk','small',1,537,0,27,591000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689767335090,12,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689768365939,13,'default','desk','small',1,617,0,6,629000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689769983473,15,'default','desk','small',1,546,0,6,558000,0,'2026-12',NULL,NULL,'v2');
INSERT INTO "runkeel_charges" VALUES(1798689770839059,16,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,'night','v1');
INSERT INTO "runkeel_charges" VALUES(1798689771522968,16,'default','desk','small',1,598,0,30,658000,0,'2026-12',NULL,'night','v1');
INSERT INTO "runkeel_charges" VALUES(1798689773102546,17,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,'night','v1');
INSERT INTO "runkeel_charges" VALUES(1798689779865501,18,'default','desk','small',1,546,0,5,556000,0,'2026-12',NULL,NULL,'v2');
INSERT INTO "runkeel_charges" VALUES(1798689780007188,18,'default','desk','small',1,608,0,40,688000,0,'2026-12',NULL,NULL,'v2');
INSERT INTO "runkeel_charges" VALUES(1798689782784473,19,'default','desk','small',1,537,0,27,591000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689784824163,20,'default','desk','small',1,537,0,27,591000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689789668684,21,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689794063696,22,'default','desk','small',1,544,0,5,554000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689796785703,23,'default','desk','small',1,578,0,6,590000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689815122041,34,'default','desk','small',1,545,0,6,557000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689814433591,33,'default','desk','small',1,545,0,5,555000,0,'2026-12',NULL,NULL,'v1');
INSERT INTO "runkeel_charges" VALUES(1798689817149820,36,'default','desk','small',1,545,0,5,555000,0,'2026-12',NULL,NULL,'v1');
CREATE TABLE runkeel_completions (
	tenant TEXT NOT NULL, 
	idempotency_key TEXT NOT NULL, 
	run BIGINT, 
	call TEXT, 
	content_hash TEXT, 
	early TEXT, 
	early_since BIGINT, 
	PRIMARY KEY (tenant, idempotency_key)
);
INSERT INTO "runkeel_completions" VALUES('default','09e08da689e488e3ad879ed954fb0796',1,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','54d803b159f3d133b58a1ba7353e6b19',2,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','8586a4705b49239f09a8427f12b8a555',5,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','11a46000704b1e46f31dc73c8f273ee8',13,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','9d211f52e8b11ca38176b6fe74a7dcb6',15,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','577e262c9fac32f07ed96a1b06540a7d',23,'1.1',NULL,NULL,NULL);
INSERT INTO "runkeel_completions" VALUES('default','aafe3dfe6838003985a2d460dc0e3e4e',NULL,NULL,'7f8d047bcada6c0aad5744221c7f260b','{"tenant":"default","command_id":"a9a40f53-38c6-49ac-8290-d27baed8ba20","idempotency_key":"aafe3dfe6838003985a2d460dc0e3e4e","result":"export E: early"}',1798689817817509);
CREATE TABLE runkeel_credits (
	id TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	tenant TEXT NOT NULL, 
	"by" TEXT NOT NULL, 
	reason TEXT, 
	since BIGINT NOT NULL, 
	until BIGINT NOT NULL, 
	model TEXT, 
	calls INTEGER DEFAULT 0 NOT NULL, 
	amount BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE runkeel_damaged_pages (
	run BIGINT NOT NULL, 
	position INTEGER NOT NULL, 
	page TEXT NOT NULL, 
	PRIMARY KEY (run, position)
);
CREATE TABLE runkeel_dead_letters (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	delivery TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	command TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	run_id TEXT, 
	session_id TEXT, 
	data_subject TEXT, 
	code TEXT NOT NULL, 
	message TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	body BLOB NOT NULL
, idempotency_key TEXT);
CREATE TABLE runkeel_deferred_calls (
	run BIGINT NOT NULL, 
	call TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	idempotency_key TEXT NOT NULL, 
	deferred_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	PRIMARY KEY (run, call)
);
INSERT INTO "runkeel_deferred_calls" VALUES(1,'1.1','default','export','09e08da689e488e3ad879ed954fb0796',1798689765573826,1798776165573750);
INSERT INTO "runkeel_deferred_calls" VALUES(2,'1.1','default','export','54d803b159f3d133b58a1ba7353e6b19',1798689765726089,1798691565726026);
INSERT INTO "runkeel_deferred_calls" VALUES(5,'1.1','default','export','8586a4705b49239f09a8427f12b8a555',1798689766171720,1798776166171633);
INSERT INTO "runkeel_deferred_calls" VALUES(13,'1.1','default','export','11a46000704b1e46f31dc73c8f273ee8',1798689768573500,1798776168573394);
INSERT INTO "runkeel_deferred_calls" VALUES(15,'1.1','default','export','9d211f52e8b11ca38176b6fe74a7dcb6',1798689770171911,1798776170169964);
INSERT INTO "runkeel_deferred_calls" VALUES(23,'1.1','default','export','577e262c9fac32f07ed96a1b06540a7d',1798689797595471,1798776197595402);
CREATE TABLE runkeel_erasing (
	erasure BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	PRIMARY KEY (erasure, run)
);
CREATE TABLE runkeel_erasures (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	identity TEXT NOT NULL, 
	"by" TEXT, 
	echo TEXT, 
	counts TEXT NOT NULL, 
	asked_at BIGINT NOT NULL, 
	finished_at BIGINT
);
INSERT INTO "runkeel_erasures" VALUES(1,'d37cc2eec963384fc2e01bb1417362cb','ann',NULL,'{"runs":1,"files":0}',1798689786280994,1798689788510297);
CREATE TABLE runkeel_facts (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "runkeel_facts" VALUES('oldest_reader','0001');
INSERT INTO "runkeel_facts" VALUES('namespace','runkeel');
CREATE TABLE runkeel_files (
	run BIGINT NOT NULL, 
	path TEXT NOT NULL, 
	content BLOB NOT NULL, 
	PRIMARY KEY (run, path)
);
CREATE TABLE runkeel_journal (
	run BIGINT NOT NULL, 
	position INTEGER NOT NULL, 
	epoch INTEGER NOT NULL, 
	page TEXT NOT NULL, 
	PRIMARY KEY (run, position)
);
INSERT INTO "runkeel_journal" VALUES(1,0,0,'[{"kind":"requested","at":1798689765342644,"request":{"tenant":"default","command_id":"3eb81091-eda3-49a1-a11f-503c06fbbfa0","run_id":"deferred","agent":"desk","input":[["export",{"order":"D"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(1,1,1,'[{"kind":"resumed","at":1798689765506312,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689765506570,"ids":{"kind":"versioned","at":1798689765506570,"agent_version":"v1"}},{"kind":"started","at":1798689765506606,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689765507267,"ids":{"kind":"instructed","at":1798689765507267,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689765527454,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3324158112,"output_cap":4096}},{"kind":"reserved","at":1798689765527454,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(1,2,1,'[{"kind":"replied","at":1798689765555711,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","export","{\"order\": \"D\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689765556070,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689765556070,"call":"1.1","arguments":{"order":"D"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689765556189,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(1,3,1,'[{"kind":"asked","at":1798689765573826,"call":"1.1","wait":"deferred_58bfddeb758d49abed70ed47","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"09e08da689e488e3ad879ed954fb0796"},"expires_at":1798776165573750}]');
INSERT INTO "runkeel_journal" VALUES(1,4,1,'[{"kind":"parked","at":1798689765598355,"reason":"deferred","until":1798776165573750}]');
INSERT INTO "runkeel_journal" VALUES(2,0,0,'[{"kind":"requested","at":1798689765635349,"request":{"tenant":"default","command_id":"c3bcf11d-d230-49dd-89ec-c4754ae5019f","run_id":"deferred-in-vain","agent":"desk","input":[["export",{"order":"never"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(2,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689765648763,"ids":{"kind":"versioned","at":1798689765648763,"agent_version":"v1"}},{"kind":"started","at":1798689765648801,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689765650202,"ids":{"kind":"instructed","at":1798689765650202,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689765650639,"ids":{"form":"fe740605fdb4aeaabae8","checksum":872440052,"output_cap":4096}},{"kind":"reserved","at":1798689765650639,"model":"small","input_tokens":2229,"output_tokens":4096,"cost":10421000,"period":"2026-12","size":2165,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(2,2,1,'[{"kind":"replied","at":1798689765709532,"model":"small","input_tokens":546,"output_tokens":7,"cost":560000,"calls":[["call_0_0","export","{\"order\": \"never\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689765709912,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689765709912,"call":"1.1","arguments":{"order":"never"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689765713922,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(2,3,1,'[{"kind":"asked","at":1798689765726089,"call":"1.1","wait":"deferred_30e9b53d8425d1ae45333f17","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"54d803b159f3d133b58a1ba7353e6b19"},"expires_at":1798691565726026}]');
INSERT INTO "runkeel_journal" VALUES(2,4,1,'[{"kind":"parked","at":1798689765747030,"reason":"deferred","until":1798691565726026}]');
INSERT INTO "runkeel_journal" VALUES(3,0,0,'[{"kind":"requested","at":1798689765771918,"request":{"tenant":"default","command_id":"8d2c2036-d695-49ba-9597-2528cc4fadab","run_id":"deferred-in-child","agent":"desk","input":[["courier",{"task":"[[\"export\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(4,0,0,'[{"kind":"requested","at":1798689765779149,"request":{"tenant":"default","command_id":"9c735d9d-74b2-4598-8c11-bef30c29b4f9","run_id":"short-sleep","agent":"desk","input":[["wait",{"minutes":30}]]}}]');
INSERT INTO "runkeel_journal" VALUES(3,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689765778704,"ids":{"kind":"versioned","at":1798689765778704,"agent_version":"v1"}},{"kind":"started","at":1798689765778736,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689765782952,"ids":{"kind":"instructed","at":1798689765782952,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689765783375,"ids":{"form":"fe740605fdb4aeaabae8","checksum":254972133,"output_cap":4096}},{"kind":"reserved","at":1798689765783375,"model":"small","input_tokens":2270,"output_tokens":4096,"cost":10462000,"period":"2026-12","size":2206,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(4,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689765792601,"ids":{"kind":"versioned","at":1798689765792601,"agent_version":"v1"}},{"kind":"started","at":1798689765792636,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689765802216,"ids":{"kind":"instructed","at":1798689765802216,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689765802681,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2183887771,"output_cap":4096}},{"kind":"reserved","at":1798689765802681,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(3,2,1,'[{"kind":"replied","at":1798689765844828,"model":"small","input_tokens":556,"output_tokens":14,"cost":584000,"calls":[["call_0_0","courier","{\"task\": \"[[\\\"export\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]]},{"kind":"spawned","at":1798689765845214,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_af5ce572d80c1f7c5cea00c2","agent":"courier","input":"[[\"export\", {\"order\": \"C\"}]]","limits":{"max_depth":2}}},{"kind":"parked","at":1798689765845516,"reason":"children"}]');
INSERT INTO "runkeel_journal" VALUES(5,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689765845214,"ids":{"root_digest":"d56022d1b986a9d0da4f25d500d1453c"}},{"kind":"requested","at":1798689765845214,"request":{"tenant":"default","run_id":"runkeel:child_af5ce572d80c1f7c5cea00c2","agent":"courier","input":"[[\"export\", {\"order\": \"C\"}]]","limits":{"max_depth":2}},"parent":{"id":3,"run_id":"deferred-in-child","call":"1.1","root":3,"root_run_id":"deferred-in-child"}}]');
INSERT INTO "runkeel_journal" VALUES(4,2,1,'[{"kind":"replied","at":1798689765895523,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","wait","{\"minutes\": 30}","read"]]},{"kind":"asked","at":1798689765898265,"call":"1.1","wait":"sleep_1b3539590987ed2a18962ca5","topic":"sleep","details":{"has_effect":false,"result":"awake"},"expires_at":1798691565898200},{"kind":"parked","at":1798689765898409,"reason":"sleep","until":1798691565898200}]');
INSERT INTO "runkeel_journal" VALUES(6,0,0,'[{"kind":"requested","at":1798689765990669,"request":{"tenant":"default","command_id":"680fdeb7-96e8-4f94-8aed-e85656bd7abf","run_id":"long-sleep","agent":"desk","input":[["wait",{"minutes":1440}]]}}]');
INSERT INTO "runkeel_journal" VALUES(5,1,1,'[{"kind":"resumed","at":1798689765995938,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689765996170,"definition":"2bb17de5df949b6f"},{"kind":"refused","command":"","code":"","message":"","at":1798689765996795,"ids":{"form":"d065931ea32e4b79daff","checksum":3437734329,"output_cap":4096}},{"kind":"reserved","at":1798689765996795,"model":"small","input_tokens":395,"output_tokens":4096,"cost":8587000,"period":"2026-12","size":331,"shape":3073845827}]');
INSERT INTO "runkeel_journal" VALUES(6,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766014919,"ids":{"kind":"versioned","at":1798689766014919,"agent_version":"v1"}},{"kind":"started","at":1798689766015435,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689766018938,"ids":{"kind":"instructed","at":1798689766018938,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689766019614,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2552820588,"output_cap":4096}},{"kind":"reserved","at":1798689766019614,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(5,2,1,'[{"kind":"replied","at":1798689766095240,"model":"small","input_tokens":87,"output_tokens":6,"cost":99000,"calls":[["call_0_0","export","{\"order\": \"C\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689766095616,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689766095616,"call":"1.1","arguments":{"order":"C"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689766095764,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(6,2,1,'[{"kind":"replied","at":1798689766142783,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","wait","{\"minutes\": 1440}","read"]]},{"kind":"asked","at":1798689766148766,"call":"1.1","wait":"sleep_c85cc137cefaccf9c148d623","topic":"sleep","details":{"has_effect":false,"result":"awake"},"expires_at":1798776166148700},{"kind":"parked","at":1798689766148912,"reason":"sleep","until":1798776166148700}]');
INSERT INTO "runkeel_journal" VALUES(5,3,1,'[{"kind":"asked","at":1798689766171720,"call":"1.1","wait":"deferred_5ed2c6115618e3990a9004bc","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"8586a4705b49239f09a8427f12b8a555"},"expires_at":1798776166171633}]');
INSERT INTO "runkeel_journal" VALUES(7,0,0,'[{"kind":"requested","at":1798689766239295,"request":{"tenant":"default","command_id":"59a1d607-f4b3-4795-9654-1f7ad6b2deb6","run_id":"backing-off","agent":"desk","input":[["quote",{"order":"Q"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(5,4,1,'[{"kind":"parked","at":1798689766258089,"reason":"deferred","until":1798776166171633}]');
INSERT INTO "runkeel_journal" VALUES(7,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766290550,"ids":{"kind":"versioned","at":1798689766290550,"agent_version":"v1"}},{"kind":"started","at":1798689766290581,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689766292267,"ids":{"kind":"instructed","at":1798689766292267,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689766292713,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2564158441,"output_cap":4096}},{"kind":"reserved","at":1798689766292713,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(7,2,1,'[{"kind":"replied","at":1798689766374519,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","quote","{\"order\": \"Q\"}","read"]]},{"kind":"stumbled","at":1798689766375693,"call":"1.1","reason":"retryable","message":"today''s prices are not out yet","retry_at":1798689766682877},{"kind":"refused","command":"","code":"","message":"","at":1798689766375739,"ids":{"kind":"heldback","at":1798689766375739,"call":"1.1","until":1798691566405295}},{"kind":"parked","at":1798689766375831,"reason":"backoff","until":1798691566405295}]');
INSERT INTO "runkeel_journal" VALUES(8,0,0,'[{"kind":"requested","at":1798689766413818,"request":{"tenant":"default","command_id":"1d98794d-5745-4e26-9a55-b67be6941d73","run_id":"within-rate","agent":"desk","input":[["remind",{"order":"1"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(8,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766422303,"ids":{"kind":"versioned","at":1798689766422303,"agent_version":"v1"}},{"kind":"started","at":1798689766422338,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689766424467,"ids":{"kind":"instructed","at":1798689766424467,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689766424907,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1898723470,"output_cap":4096}},{"kind":"reserved","at":1798689766424907,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(8,2,1,'[{"kind":"replied","at":1798689766447185,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","remind","{\"order\": \"1\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689766447938,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689766447938,"call":"1.1","arguments":{"order":"1"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689766517306,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(8,3,1,'[{"kind":"resulted","at":1798689766536205,"call":"1.1","outcome":"done","content":"remind 1: done","seconds":0.0002}]');
INSERT INTO "runkeel_journal" VALUES(8,4,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766562981,"ids":{"form":"fe740605fdb4aeaabae8","checksum":673760925,"output_cap":4096}},{"kind":"reserved","at":1798689766562981,"model":"small","input_tokens":827,"output_tokens":4096,"cost":9019000,"period":"2026-12","size":2379,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(8,5,1,'[{"kind":"replied","at":1798689766592553,"model":"small","input_tokens":599,"output_tokens":31,"cost":661000,"text":"This is all that I have seen: {\"results\": [\"remind 1: done\"], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689766592702,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(9,0,0,'[{"kind":"requested","at":1798689766624369,"request":{"tenant":"default","command_id":"3c670431-66ca-49fa-858c-2af8553b77d6","run_id":"beyond-rate","agent":"desk","input":[["remind",{"order":"2"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(9,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766634478,"ids":{"kind":"versioned","at":1798689766634478,"agent_version":"v1"}},{"kind":"started","at":1798689766634513,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689766635165,"ids":{"kind":"instructed","at":1798689766635165,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689766635576,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4288888685,"output_cap":4096}},{"kind":"reserved","at":1798689766635576,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(9,2,1,'[{"kind":"replied","at":1798689766657715,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","remind","{\"order\": \"2\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689766658066,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689766658066,"call":"1.1","arguments":{"order":"2"},"fingerprint":"57f9b11d0a224a98"},{"kind":"refused","command":"","code":"","message":"","at":1798689766687118,"ids":{"kind":"heldback","at":1798689766687118,"call":"1.1"}},{"kind":"parked","at":1798689766687266,"reason":"tool_limit"}]');
INSERT INTO "runkeel_journal" VALUES(10,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689766762423,"ids":{"joins_later":true}},{"kind":"requested","at":1798689766762423,"request":{"tenant":"default","command_id":"bf343789-f53f-4c49-aeee-e36b902163dd","run_id":"late","agent":"desk","input":[],"session_id":"late","not_before":1798691566746851},"awaits_turn":true}]');
INSERT INTO "runkeel_journal" VALUES(11,0,0,'[{"kind":"requested","at":1798689766794045,"request":{"tenant":"default","command_id":"fe8bdf77-c0d2-4dce-811b-661e93e87322","run_id":"before-the-late","agent":"desk","input":[],"session_id":"late"}}]');
INSERT INTO "runkeel_journal" VALUES(10,1,1,'[{"kind":"resumed","at":1798689766850277,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"parked","at":1798689766850436,"reason":"not_before","until":1798691566746851}]');
INSERT INTO "runkeel_journal" VALUES(11,1,1,'[{"kind":"resumed","at":1798689766944435,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689767039264,"ids":{"kind":"versioned","at":1798689767039264,"agent_version":"v1"}},{"kind":"started","at":1798689767041617,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689767047132,"ids":{"kind":"instructed","at":1798689767047132,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689767048217,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689767048217,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(11,2,1,'[{"kind":"replied","at":1798689767073327,"model":"small","input_tokens":537,"output_tokens":27,"cost":591000,"text":"This is all that I have seen: {\"results\": [], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689767073651,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(12,0,0,'[{"kind":"requested","at":1798689767217959,"request":{"tenant":"default","command_id":"9078f976-6c69-40c6-993b-04a7fc454dd2","run_id":"interrupted","agent":"desk","input":[["pay",{"order":"I"}]],"session_id":"chat"}}]');
INSERT INTO "runkeel_journal" VALUES(12,1,1,'[{"kind":"resumed","at":1798689767291429,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689767307185,"ids":{"kind":"versioned","at":1798689767307185,"agent_version":"v1"}},{"kind":"started","at":1798689767308397,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689767310435,"ids":{"kind":"instructed","at":1798689767310435,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689767310890,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1547000498,"output_cap":4096}},{"kind":"reserved","at":1798689767310890,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(12,2,1,'[{"kind":"replied","at":1798689767335090,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","pay","{\"order\": \"I\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689767335528,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689767335528,"call":"1.1","arguments":{"order":"I"},"fingerprint":"a6fbbed312e62854","gated":true},{"kind":"asked","at":1798689767335550,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","topic":"approval","details":{"approvers":["ann","bob","cem"],"quorum":2,"tool":"pay","arguments":{"order":"I"},"summary":"pay(order=\"I\")","defaults":[]},"expires_at":1798776167335498},{"kind":"parked","at":1798689767335973,"reason":"approval","until":1798776167335498}]');
INSERT INTO "runkeel_journal" VALUES(13,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689767421707,"ids":{"on_busy":"interrupt"}},{"kind":"requested","at":1798689767421707,"request":{"tenant":"default","command_id":"a58a4468-49e3-43d2-9394-5dd2404507d4","run_id":"interrupting","agent":"desk","input":[["export",{"order":"I"}]],"session_id":"chat"},"awaits_turn":true}]');
INSERT INTO "runkeel_journal" VALUES(13,1,1,'[{"kind":"resumed","at":1798689767493583,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"parked","at":1798689767493757,"reason":"session"}]');
INSERT INTO "runkeel_journal" VALUES(12,3,2,'[{"kind":"resumed","at":1798689767491083,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689767507322,"ids":{"interrupted_by":"interrupting"}},{"kind":"stopped","at":1798689767507322,"code":"interrupted","message":"a later message of its session interrupted it"},{"kind":"settled","at":1798689767507492,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","verdict":"withdrawn","comment":"the run is ending"},{"kind":"resulted","at":1798689767507853,"call":"1.1","outcome":"skipped","content":"Not run: the run ended first."},{"kind":"finished","at":1798689767507935,"status":"cancelled"}]');
INSERT INTO "runkeel_journal" VALUES(13,2,2,'[{"kind":"resumed","at":1798689768070599,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"turncame","at":1798689768103983},{"kind":"refused","command":"","code":"","message":"","at":1798689768205906,"ids":{"kind":"versioned","at":1798689768205906,"agent_version":"v1","is_the_sessions":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689768252063,"ids":{"session_versions":{"desk":"v1"},"earlier":[12,0,3]}},{"kind":"started","at":1798689768252063,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689768252699,"ids":{"kind":"instructed","at":1798689768252699,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689768272185,"ids":{"form":"fe740605fdb4aeaabae8","checksum":544498405,"output_cap":4096}},{"kind":"reserved","at":1798689768272185,"model":"small","input_tokens":2515,"output_tokens":4096,"cost":10707000,"period":"2026-12","size":2451,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(13,3,2,'[{"kind":"replied","at":1798689768365939,"model":"small","input_tokens":617,"output_tokens":6,"cost":629000,"calls":[["call_1_0","export","{\"order\": \"I\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689768376494,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689768376494,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689768376648,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(13,4,2,'[{"kind":"asked","at":1798689768573500,"call":"1.1","wait":"deferred_478cbae807121e6869a53c64","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"11a46000704b1e46f31dc73c8f273ee8"},"expires_at":1798776168573394}]');
INSERT INTO "runkeel_journal" VALUES(13,5,2,'[{"kind":"parked","at":1798689768709954,"reason":"deferred","until":1798776168573394}]');
INSERT INTO "runkeel_journal" VALUES(14,0,0,'[{"kind":"requested","at":1798689769038267,"request":{"tenant":"default","command_id":"14ac7af8-1c3d-49a9-99f7-4de6b45a2fb4","run_id":"queued-turn","agent":"desk","input":[],"session_id":"chat"},"awaits_turn":true}]');
INSERT INTO "runkeel_journal" VALUES(15,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689769264877,"ids":{"agent_version":"v2"}},{"kind":"requested","at":1798689769264877,"request":{"tenant":"default","command_id":"0b173158-a7e4-420a-b319-1d7767e1f27f","run_id":"pinned","agent":"desk","input":[["export",{"order":"P"}]],"session_id":"canary"}}]');
INSERT INTO "runkeel_journal" VALUES(14,1,1,'[{"kind":"resumed","at":1798689769493069,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"parked","at":1798689769493248,"reason":"session"}]');
INSERT INTO "runkeel_journal" VALUES(15,1,1,'[{"kind":"resumed","at":1798689769730183,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689769833590,"definition":"ae4000aecf6be68c"},{"kind":"refused","command":"","code":"","message":"","at":1798689769859263,"ids":{"form":"70bdc5514e64e5355509","checksum":1054056305,"output_cap":4096}},{"kind":"reserved","at":1798689769859263,"model":"small","input_tokens":2231,"output_tokens":4096,"cost":10423000,"period":"2026-12","size":2167,"shape":1233140660}]');
INSERT INTO "runkeel_journal" VALUES(15,2,1,'[{"kind":"replied","at":1798689769983473,"model":"small","input_tokens":546,"output_tokens":6,"cost":558000,"calls":[["call_0_0","export","{\"order\": \"P\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689769986344,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689769986344,"call":"1.1","arguments":{"order":"P"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689769986460,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(15,3,1,'[{"kind":"asked","at":1798689770171911,"call":"1.1","wait":"deferred_2545e8a0608e3a504d202c12","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"9d211f52e8b11ca38176b6fe74a7dcb6"},"expires_at":1798776170169964}]');
INSERT INTO "runkeel_journal" VALUES(15,4,1,'[{"kind":"parked","at":1798689770280392,"reason":"deferred","until":1798776170169964}]');
INSERT INTO "runkeel_journal" VALUES(16,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689770654904,"ids":{"priority":-5,"batch":"night"}},{"kind":"requested","at":1798689770654904,"request":{"tenant":"default","command_id":"87e10f8f-238d-440c-8546-490010d8905e","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(16,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689770770159,"ids":{"kind":"versioned","at":1798689770770159,"agent_version":"v1"}},{"kind":"started","at":1798689770770197,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689770776826,"ids":{"kind":"instructed","at":1798689770776826,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689770777647,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689770777647,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(16,2,1,'[{"kind":"replied","at":1798689770839059,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689770853243,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689770853243,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689770853370,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(16,3,1,'[{"kind":"resulted","at":1798689770997767,"call":"1.1","outcome":"done","content":"ship B: done","seconds":0.0262}]');
INSERT INTO "runkeel_journal" VALUES(16,4,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689771131963,"ids":{"form":"fe740605fdb4aeaabae8","checksum":577775593,"output_cap":4096}},{"kind":"reserved","at":1798689771131963,"model":"small","input_tokens":822,"output_tokens":4096,"cost":9014000,"period":"2026-12","size":2373,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(16,5,1,'[{"kind":"replied","at":1798689771522968,"model":"small","input_tokens":598,"output_tokens":30,"cost":658000,"text":"This is all that I have seen: {\"results\": [\"ship B: done\"], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689771523114,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(17,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689772356476,"ids":{"priority":-5,"batch":"night"}},{"kind":"requested","at":1798689772356476,"request":{"tenant":"default","command_id":"70f14305-6b45-4009-9a67-c05e488cbafc","run_id":"batch-fatal","agent":"desk","input":[["book",{"order":"B"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(17,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689772725934,"ids":{"kind":"versioned","at":1798689772725934,"agent_version":"v1"}},{"kind":"started","at":1798689772725969,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689772734336,"ids":{"kind":"instructed","at":1798689772734336,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689772760864,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3441351128,"output_cap":4096}},{"kind":"reserved","at":1798689772760864,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(17,2,1,'[{"kind":"replied","at":1798689773102546,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","book","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689773131775,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689773131775,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689773131917,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(17,3,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689774032788,"ids":{"kind":"resulted","at":1798689774032788,"call":"1.1","outcome":"failed","content":"Error: the ledger is closed","fatal":"the ledger is closed","provisional":true}}]');
INSERT INTO "runkeel_journal" VALUES(17,4,1,'[{"kind":"stopped","at":1798689774680274,"code":"tool_failed","message":"the ledger is closed","retryable":true},{"kind":"finished","at":1798689774680355,"status":"failed"}]');
INSERT INTO "runkeel_journal" VALUES(18,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689770654904,"ids":{"what_if_of":"batch-done"}},{"kind":"requested","at":1798689770654904,"request":{"tenant":"default","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]],"dry_run":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689770770159,"ids":{"kind":"versioned","at":1798689770770159,"agent_version":"v1"}},{"kind":"started","at":1798689770770197,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689770776826,"ids":{"kind":"instructed","at":1798689770776826,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689777383742,"ids":{"kind":"whatif","at":1798689777383742,"run_id":"what-if","command_id":"f67e0366-3019-4d5b-9485-57a26e1d6056","agent_version":"v2"}}]');
INSERT INTO "runkeel_journal" VALUES(18,1,1,'[{"kind":"resumed","at":1798689779135624,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689779331803,"ids":{"form":"70bdc5514e64e5355509","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689779331803,"model":"small","input_tokens":2229,"output_tokens":4096,"cost":10421000,"period":"2026-12","size":2165,"shape":1233140660}]');
INSERT INTO "runkeel_journal" VALUES(18,2,1,'[{"kind":"replied","at":1798689779865501,"model":"small","input_tokens":546,"output_tokens":5,"cost":556000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689779865876,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689779865876,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"resulted","at":1798689779868070,"call":"1.1","outcome":"simulated","content":"[Dry run: ship was not run. Assume it worked.]"},{"kind":"refused","command":"","code":"","message":"","at":1798689779869195,"ids":{"form":"70bdc5514e64e5355509","checksum":1440073616,"output_cap":4096}},{"kind":"reserved","at":1798689779869195,"model":"small","input_tokens":858,"output_tokens":4096,"cost":9050000,"period":"2026-12","size":2413,"shape":1233140660}]');
INSERT INTO "runkeel_journal" VALUES(18,3,1,'[{"kind":"replied","at":1798689780007188,"model":"small","input_tokens":608,"output_tokens":40,"cost":688000,"text":"This is all that I have seen: {\"results\": [\"[Dry run: ship was not run. Assume it worked.]\"], \"turns\": 1, \"instructions\": \"Be the canary.\", \"has_file\": false}"},{"kind":"finished","at":1798689780007320,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(19,0,0,'[{"kind":"requested","at":1798689780590397,"request":{"tenant":"default","run_id":"triggered","agent":"desk","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(19,1,1,'[{"kind":"resumed","at":1798689781641071,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689781641342,"ids":{"kind":"versioned","at":1798689781641342,"agent_version":"v1"}},{"kind":"started","at":1798689781641371,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689781666939,"ids":{"kind":"instructed","at":1798689781666939,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689781820417,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689781820417,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(19,2,1,'[{"kind":"replied","at":1798689782784473,"model":"small","input_tokens":537,"output_tokens":27,"cost":591000,"text":"This is all that I have seen: {\"results\": [], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689782784624,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(21,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689788878980,"ids":{"requested_by":"cem"}},{"kind":"requested","at":1798689788878980,"request":{"tenant":"default","command_id":"3d88ce17-fa41-418b-8acb-99c4e6d55f36","run_id":"voted","agent":"desk","input":[["pay",{"order":"V"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(21,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689789264395,"ids":{"kind":"versioned","at":1798689789264395,"agent_version":"v1"}},{"kind":"started","at":1798689789264451,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689789306226,"ids":{"kind":"instructed","at":1798689789306226,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689789415455,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4188961077,"output_cap":4096}},{"kind":"reserved","at":1798689789415455,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(21,2,1,'[{"kind":"replied","at":1798689789668684,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","pay","{\"order\": \"V\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689789669104,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689789669104,"call":"1.1","arguments":{"order":"V"},"fingerprint":"a6fbbed312e62854","gated":true},{"kind":"asked","at":1798689789669123,"call":"1.1","wait":"approval_d2365700391629714bca9dd0","topic":"approval","details":{"approvers":["ann","bob","cem"],"quorum":2,"requested_by":"cem","tool":"pay","arguments":{"order":"V"},"summary":"pay(order=\"V\")","defaults":[]},"expires_at":1798776189669078},{"kind":"parked","at":1798689789669503,"reason":"approval","until":1798776189669078}]');
INSERT INTO "runkeel_journal" VALUES(21,3,2,'[{"kind":"resumed","at":1798689790951742,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689790986353,"ids":{"kind":"voted","at":1798689790986353,"call":"1.1","wait_id":"approval_d2365700391629714bca9dd0","by":"ann","missing":1,"digest":"bd637ce47cee30b79cfd6e46d0393e18","command_id":"9d196a77-926d-4949-b2a9-a1fca0ddfda0"}},{"kind":"parked","at":1798689791001615,"reason":"approval","until":1798776189669078}]');
INSERT INTO "runkeel_journal" VALUES(22,0,0,'[{"kind":"requested","at":1798689793263248,"request":{"tenant":"default","command_id":"689b3a47-11f7-424e-9f5e-c6543394acc6","run_id":"paused","agent":"desk","input":[["ship",{"order":"P"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(22,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689793703015,"ids":{"kind":"versioned","at":1798689793703015,"agent_version":"v1"}},{"kind":"started","at":1798689793703053,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689793730889,"ids":{"kind":"instructed","at":1798689793730889,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689793786146,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1739876203,"output_cap":4096}},{"kind":"reserved","at":1798689793786146,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(22,2,1,'[{"kind":"replied","at":1798689794063696,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"P\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689794064085,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689794064085,"call":"1.1","arguments":{"order":"P"},"fingerprint":"57f9b11d0a224a98"},{"kind":"parked","at":1798689794064204,"reason":"pause:000000000001"}]');
INSERT INTO "runkeel_journal" VALUES(23,0,0,'[{"kind":"requested","at":1798689795319654,"request":{"tenant":"default","command_id":"bbbfd223-402d-489b-8353-32699b4ada24","run_id":"with-upload","agent":"desk","input":[["export",{"order":"U"}]],"attachments":[{"type":"file","url":"upload:c39053b5ba039b042e07b0a10d756c7d"}]}}]');
INSERT INTO "runkeel_journal" VALUES(23,1,1,'[{"kind":"resumed","at":1798689796106087,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689796106387,"ids":{"kind":"versioned","at":1798689796106387,"agent_version":"v1"}},{"kind":"started","at":1798689796106420,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689796162420,"ids":{"kind":"instructed","at":1798689796162420,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689796534802,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3531859502,"output_cap":4096,"filled":[0]}},{"kind":"reserved","at":1798689796534802,"model":"small","input_tokens":3312,"output_tokens":4096,"cost":11504000,"period":"2026-12","size":3248,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(23,2,1,'[{"kind":"replied","at":1798689796785703,"model":"small","input_tokens":578,"output_tokens":6,"cost":590000,"calls":[["call_0_0","export","{\"order\": \"U\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689796816166,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689796816166,"call":"1.1","arguments":{"order":"U"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689796816420,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(23,3,1,'[{"kind":"asked","at":1798689797595471,"call":"1.1","wait":"deferred_40d38d727201923e1f53d06e","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"577e262c9fac32f07ed96a1b06540a7d"},"expires_at":1798776197595402}]');
INSERT INTO "runkeel_journal" VALUES(23,4,1,'[{"kind":"parked","at":1798689798155888,"reason":"deferred","until":1798776197595402}]');
INSERT INTO "runkeel_journal" VALUES(24,0,0,'[{"kind":"requested","at":1798689799637551,"request":{"tenant":"default","command_id":"3ae3d52e-e54e-4a3d-a7e7-f189545d7078","run_id":"outage-0","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(25,0,0,'[{"kind":"requested","at":1798689799744701,"request":{"tenant":"default","command_id":"050e2d3e-0c65-4bf6-8ab0-9b3b57a49690","run_id":"outage-1","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(24,1,1,'[{"kind":"started","at":1798689799712996,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689799799445,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689799799445,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(25,1,1,'[{"kind":"started","at":1798689800011444,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689800011871,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689800011871,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(26,0,0,'[{"kind":"requested","at":1798689800012223,"request":{"tenant":"default","command_id":"bb7095cb-b5a6-45f4-b942-20518fb9f2b4","run_id":"outage-2","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(24,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689800354220,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689800354220,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689800801843},{"kind":"parked","at":1798689800354431,"reason":"backoff","until":1798689800801843}]');
INSERT INTO "runkeel_journal" VALUES(27,0,0,'[{"kind":"requested","at":1798689800671206,"request":{"tenant":"default","command_id":"baca6be5-f178-49da-b190-908df1c1e2a6","run_id":"outage-3","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(25,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689800576541,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689800576541,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689800944509},{"kind":"parked","at":1798689800576658,"reason":"backoff","until":1798689800944509}]');
INSERT INTO "runkeel_journal" VALUES(26,1,1,'[{"kind":"started","at":1798689800658802,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689800659233,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689800659233,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(28,0,0,'[{"kind":"requested","at":1798689801185597,"request":{"tenant":"default","command_id":"de228a7c-e8ef-4fa9-ae86-075379187780","run_id":"outage-4","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(26,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689801306685,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689801306685,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689801752435},{"kind":"parked","at":1798689801306811,"reason":"backoff","until":1798689801752435}]');
INSERT INTO "runkeel_journal" VALUES(29,0,0,'[{"kind":"requested","at":1798689801432656,"request":{"tenant":"default","command_id":"e87b6ac9-ef2f-444f-b71a-778d9ff90960","run_id":"outage-5","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(24,3,2,'[{"kind":"resumed","at":1798689802282885,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689802619639,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689802619639,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO "runkeel_journal" VALUES(27,1,1,'[{"kind":"resumed","at":1798689802442752,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689802442982,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689802619873,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689802619873,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(28,1,1,'[{"kind":"resumed","at":1798689802443326,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689802443432,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689802620080,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689802620080,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(24,4,2,'[{"kind":"refused","command":"","code":"","message":"","at":1798689803167396,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689803167396,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689804137278},{"kind":"parked","at":1798689803167542,"reason":"backoff","until":1798689804137278}]');
INSERT INTO "runkeel_journal" VALUES(27,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689803168063,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689803168063,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689803598411},{"kind":"parked","at":1798689803168123,"reason":"backoff","until":1798689803598411}]');
INSERT INTO "runkeel_journal" VALUES(25,3,2,'[{"kind":"resumed","at":1798689803707036,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689803707271,"ids":{"kind":"delayed","at":1798689803707271,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689803707351,"reason":"outage:0f825464b8c4","until":1798689823707271}]');
INSERT INTO "runkeel_journal" VALUES(28,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689803546326,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689803546326,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689803546318},{"kind":"refused","command":"","code":"","message":"","at":1798689803546530,"ids":{"kind":"delayed","at":1798689803546530,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689803546606,"reason":"outage:0f825464b8c4","until":1798689823546530}]');
INSERT INTO "runkeel_journal" VALUES(26,3,2,'[{"kind":"resumed","at":1798689803720393,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689803720553,"ids":{"kind":"delayed","at":1798689803720553,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689803720607,"reason":"outage:0f825464b8c4","until":1798689823720553}]');
INSERT INTO "runkeel_journal" VALUES(29,1,1,'[{"kind":"resumed","at":1798689803765698,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689803765862,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689803765996,"ids":{"kind":"delayed","at":1798689803765996,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689803768021,"reason":"outage:0f825464b8c4","until":1798689813765996}]');
INSERT INTO "runkeel_journal" VALUES(29,2,2,'[{"kind":"resumed","at":1798689806807945,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689806808191,"ids":{"kind":"delayed","at":1798689806808191,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689806808249,"reason":"outage:0f825464b8c4","until":1798689816808191}]');
INSERT INTO "runkeel_journal" VALUES(25,4,3,'[{"kind":"resumed","at":1798689806808439,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689806808540,"ids":{"kind":"delayed","at":1798689806808540,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689806808586,"reason":"outage:0f825464b8c4","until":1798689826808540}]');
INSERT INTO "runkeel_journal" VALUES(24,5,3,'[{"kind":"resumed","at":1798689806626538,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689806958626,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689806958626,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO "runkeel_journal" VALUES(27,3,2,'[{"kind":"resumed","at":1798689806846450,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689806846694,"ids":{"kind":"delayed","at":1798689806846694,"reason":"outage","until":1798689803979741,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689806846753,"reason":"outage:0f825464b8c4","until":1798689826846694}]');
INSERT INTO "runkeel_journal" VALUES(24,6,3,'[{"kind":"refused","command":"","code":"","message":"","at":1798689808459458,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689808459458,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689808459451},{"kind":"refused","command":"","code":"","message":"","at":1798689808459644,"ids":{"kind":"delayed","at":1798689808459644,"reason":"outage","until":1798689808718263,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689808459713,"reason":"outage:0f825464b8c4","until":1798689828459644}]');
INSERT INTO "runkeel_journal" VALUES(28,3,2,'[{"kind":"resumed","at":1798689809546750,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689809667912,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689809667912,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO "runkeel_journal" VALUES(28,4,2,'[{"kind":"refused","command":"","code":"","message":"","at":1798689809988856,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689809988856,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689809988850},{"kind":"refused","command":"","code":"","message":"","at":1798689809989027,"ids":{"kind":"delayed","at":1798689809989027,"reason":"outage","until":1798689810709918,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689809989088,"reason":"outage:0f825464b8c4","until":1798689829989027}]');
INSERT INTO "runkeel_journal" VALUES(29,3,3,'[{"kind":"resumed","at":1798689810130184,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689810130461,"ids":{"kind":"delayed","at":1798689810130461,"reason":"outage","until":1798689810709918,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689810130520,"reason":"outage:0f825464b8c4","until":1798689820130461}]');
INSERT INTO "runkeel_journal" VALUES(30,0,0,'[{"kind":"requested","at":1798689811077470,"request":{"tenant":"default","command_id":"a4c54908-eb3e-482c-9bcc-3db2b131f67b","run_id":"refused","agent":"on-a-model-that-is-busy","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(30,1,1,'[{"kind":"started","at":1798689811447391,"definition":"f95d1196a3daa99d"},{"kind":"refused","command":"","code":"","message":"","at":1798689811511822,"ids":{"form":"9d92f1359882561f87f2","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689811511822,"model":"busy","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":1851617899}]');
INSERT INTO "runkeel_journal" VALUES(30,2,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689812097042,"ids":{"excused":true}},{"kind":"modelfailed","at":1798689812097042,"model":"busy","reason":"rate_limit","message":"HTTP 429: a scripted error","retry_at":1798690412104978},{"kind":"parked","at":1798689812097181,"reason":"backoff","until":1798690412104978}]');
INSERT INTO "runkeel_journal" VALUES(29,4,4,'[{"kind":"resumed","at":1798689812281350,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689812281891,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689812281891,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO "runkeel_journal" VALUES(31,0,0,'[{"kind":"requested","at":1798689812673126,"request":{"tenant":"default","command_id":"8710def4-db7a-4265-a6db-aa5c561f7c8b","run_id":"rate-limited","agent":"on-a-model-that-is-busy","input":[]}}]');
INSERT INTO "runkeel_journal" VALUES(29,5,4,'[{"kind":"refused","command":"","code":"","message":"","at":1798689812932974,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689812932974,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689812932967},{"kind":"refused","command":"","code":"","message":"","at":1798689812933166,"ids":{"kind":"delayed","at":1798689812933166,"reason":"outage","until":1798689814465940,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689812933252,"reason":"outage:0f825464b8c4","until":1798689832933166}]');
INSERT INTO "runkeel_journal" VALUES(26,4,3,'[{"kind":"resumed","at":1798689813242972,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689813243261,"ids":{"kind":"delayed","at":1798689813243261,"reason":"outage","until":1798689814465940,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689813243329,"reason":"outage:0f825464b8c4","until":1798689837116413}]');
INSERT INTO "runkeel_journal" VALUES(31,1,1,'[{"kind":"resumed","at":1798689813581405,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"started","at":1798689813581624,"definition":"f95d1196a3daa99d"},{"kind":"refused","command":"","code":"","message":"","at":1798689813581771,"ids":{"kind":"delayed","at":1798689813581771,"reason":"rate_limit","until":1798690412158562,"line":"rate_limit:583f1dc91982","refused_since":1798689812097035}},{"kind":"parked","at":1798689813581836,"reason":"rate_limit:583f1dc91982","until":1798690422158562}]');
INSERT INTO "runkeel_journal" VALUES(32,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689813728608,"ids":{"stream":true}},{"kind":"requested","at":1798689813728608,"request":{"tenant":"default","command_id":"a507781c-4b34-4f29-b42b-1a58a3bc1457","run_id":"streamed","agent":"desk","input":[],"reply_to":"reader"}}]');
INSERT INTO "runkeel_journal" VALUES(32,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689813736539,"ids":{"kind":"versioned","at":1798689813736539,"agent_version":"v1"}},{"kind":"started","at":1798689813736574,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689813746085,"ids":{"kind":"instructed","at":1798689813746085,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689813750423,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096,"streamed":true}},{"kind":"reserved","at":1798689813750423,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(33,0,0,'[{"kind":"requested","at":1798689813782717,"request":{"tenant":"default","command_id":"ffd99075-b91c-4d94-9684-ee84dd6959ab","run_id":"has-the-place","agent":"desk","input":[["label",{"order":"1"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(34,0,0,'[{"kind":"requested","at":1798689813919110,"request":{"tenant":"default","command_id":"80b331fe-42a2-4f70-ac49-a973b8574c3f","run_id":"completed-early","agent":"desk","input":[["export",{"order":"E"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(33,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689813918617,"ids":{"kind":"versioned","at":1798689813918617,"agent_version":"v1"}},{"kind":"started","at":1798689813918649,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689813937157,"ids":{"kind":"instructed","at":1798689813937157,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689813937666,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1228536876,"output_cap":4096}},{"kind":"reserved","at":1798689813937666,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(35,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689770654904,"ids":{"what_if_of":"batch-done"}},{"kind":"requested","at":1798689770654904,"request":{"tenant":"default","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]],"dry_run":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689770770159,"ids":{"kind":"versioned","at":1798689770770159,"agent_version":"v1"}},{"kind":"started","at":1798689770770197,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689770776826,"ids":{"kind":"instructed","at":1798689770776826,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689770777647,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689770777647,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721},{"kind":"replied","at":1798689770839059,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689770853243,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689770853243,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689770853370,"call":"1.1","effect":"write"},{"kind":"resulted","at":1798689770997767,"call":"1.1","outcome":"done","content":"ship B: done","seconds":0.0262},{"kind":"refused","command":"","code":"","message":"","at":1798689814586954,"ids":{"kind":"whatif","at":1798689814586954,"run_id":"what-if-in-flight","command_id":"0dde2b13-2651-486c-a02c-fc5ab46bfb8f","agent_version":"v1"}}]');
INSERT INTO "runkeel_journal" VALUES(34,1,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689814177319,"ids":{"kind":"versioned","at":1798689814177319,"agent_version":"v1"}},{"kind":"started","at":1798689814177558,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689814207985,"ids":{"kind":"instructed","at":1798689814207985,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689814208491,"ids":{"form":"fe740605fdb4aeaabae8","checksum":176726078,"output_cap":4096}},{"kind":"reserved","at":1798689814208491,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(34,2,1,'[{"kind":"replied","at":1798689815122041,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","export","{\"order\": \"E\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689815127099,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689815127099,"call":"1.1","arguments":{"order":"E"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689815127283,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(35,1,1,'[{"kind":"resumed","at":1798689815271466,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689815300553,"ids":{"kind":"instructed","at":1798689815300553,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689815383468,"ids":{"form":"fe740605fdb4aeaabae8","checksum":577775593,"output_cap":4096}},{"kind":"reserved","at":1798689815383468,"model":"small","input_tokens":822,"output_tokens":4096,"cost":9014000,"period":"2026-12","size":2373,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(33,2,1,'[{"kind":"replied","at":1798689814433591,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","label","{\"order\": \"1\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689814433975,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689814433975,"call":"1.1","arguments":{"order":"1"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689815680195,"call":"1.1","effect":"idempotent"}]');
INSERT INTO "runkeel_journal" VALUES(25,5,4,'[{"kind":"resumed","at":1798689815958364,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689815958946,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689815958946,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO "runkeel_journal" VALUES(36,0,0,'[{"kind":"requested","at":1798689816152105,"request":{"tenant":"default","command_id":"c945ac34-c628-4796-9f99-7766050a24f0","run_id":"wants-the-place","agent":"desk","input":[["label",{"order":"2"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(25,6,4,'[{"kind":"refused","command":"","code":"","message":"","at":1798689816430963,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159},"excused":true}},{"kind":"modelfailed","at":1798689816430963,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689816430958},{"kind":"refused","command":"","code":"","message":"","at":1798689816431163,"ids":{"kind":"delayed","at":1798689816431163,"reason":"outage","until":1798689820005608,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689816431249,"reason":"outage:0f825464b8c4","until":1798689848140407}]');
INSERT INTO "runkeel_journal" VALUES(27,4,3,'[{"kind":"resumed","at":1798689816661387,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689816661650,"ids":{"kind":"delayed","at":1798689816661650,"reason":"outage","until":1798689820005608,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689799713159}}},{"kind":"parked","at":1798689816661710,"reason":"outage:0f825464b8c4","until":1798689843648824}]');
INSERT INTO "runkeel_journal" VALUES(36,1,1,'[{"kind":"resumed","at":1798689816946431,"reason":"claim","worker":"worker-c89b0e76@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689816946666,"ids":{"kind":"versioned","at":1798689816946666,"agent_version":"v1"}},{"kind":"started","at":1798689816946687,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689816983684,"ids":{"kind":"instructed","at":1798689816983684,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689817041908,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3350657999,"output_cap":4096}},{"kind":"reserved","at":1798689817041908,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO "runkeel_journal" VALUES(36,2,1,'[{"kind":"replied","at":1798689817149820,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","label","{\"order\": \"2\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689817155694,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689817155694,"call":"1.1","arguments":{"order":"2"},"fingerprint":"915b3eb08aececb6"},{"kind":"refused","command":"","code":"","message":"","at":1798689817476124,"ids":{"kind":"heldback","at":1798689817476124,"call":"1.1"}},{"kind":"parked","at":1798689817476329,"reason":"tool_limit"}]');
CREATE TABLE runkeel_keys (
	tenant TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	arguments_hash TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	call TEXT NOT NULL, 
	result TEXT, failures INTEGER DEFAULT 0 NOT NULL, 
	PRIMARY KEY (tenant, tool, "key")
);
CREATE TABLE runkeel_logins (
	cookie_sha256 TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	proof TEXT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	PRIMARY KEY (cookie_sha256)
);
INSERT INTO "runkeel_logins" VALUES('b10bd0a2435c130b1c34359988247ed8145679404d25964c950e1b35c06f0f2b','bob','a828d0449e2afbeeb45b73042f4383696022a8e6f4351166027b8da5847550b2',1798732999467906);
CREATE TABLE runkeel_messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	topic TEXT NOT NULL, 
	"key" TEXT, 
	body BLOB NOT NULL, 
	due_at BIGINT NOT NULL
);
CREATE TABLE runkeel_outages (
	worker TEXT NOT NULL, 
	line TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	model TEXT NOT NULL, 
	address TEXT NOT NULL, 
	since BIGINT NOT NULL, 
	reported_at BIGINT NOT NULL, 
	PRIMARY KEY (worker, line, agent)
);
INSERT INTO "runkeel_outages" VALUES('worker-c89b0e76@0022','outage:0f825464b8c4','on-a-model-that-is-down','down','127.0.0.1:80',1798689799713159,1798689815770624);
CREATE TABLE runkeel_outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	reply_to TEXT, 
	body TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	due_at BIGINT DEFAULT 0 NOT NULL
);
CREATE TABLE runkeel_pauses (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	tenant TEXT NOT NULL, 
	pause_id TEXT NOT NULL, 
	agent TEXT, 
	agent_version TEXT, 
	tool TEXT, 
	paused_at BIGINT NOT NULL, 
	paused_by TEXT NOT NULL, 
	reason TEXT, 
	reply_tenant TEXT NOT NULL, 
	command_id TEXT, 
	confirmed_at BIGINT, 
	resumed_at BIGINT, 
	resumed_by TEXT, 
	resume_reason TEXT
);
INSERT INTO "runkeel_pauses" VALUES(1,'default','e5c9bbbf0696',NULL,NULL,'ship',1798689792754306,'ann','"a strike"','default','d9deb0d2-6708-4b0a-9175-49845951c6b2',1798689793126285,NULL,NULL,NULL);
CREATE TABLE runkeel_price_corrections (
	price_id TEXT NOT NULL, 
	model TEXT NOT NULL, 
	percent BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (price_id)
);
CREATE TABLE runkeel_request_forms (
	id TEXT NOT NULL, 
	form TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runkeel_request_forms" VALUES('fe740605fdb4aeaabae8','{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"wait\",\"description\":\"Come back later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"minutes\":{\"type\":\"integer\"}},\"required\":[\"minutes\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"pay\",\"description\":\"Pay, once two people have agreed.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"remind\",\"description\":\"Remind a supplier.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"label\",\"description\":\"Print a label on the only printer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"ship\",\"description\":\"Ship an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"book\",\"description\":\"Book an order in the ledger.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"quote\",\"description\":\"Get today''s price.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"courier\",\"description\":\"Delegate a task to the courier agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"}}}],\"messages\":[{\"role\":\"system\",\"content\":\"","\"},"],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO "runkeel_request_forms" VALUES('d065931ea32e4b79daff','{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}}],\"messages\":["],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO "runkeel_request_forms" VALUES('70bdc5514e64e5355509','{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"wait\",\"description\":\"Come back later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"minutes\":{\"type\":\"integer\"}},\"required\":[\"minutes\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"pay\",\"description\":\"Pay, once two people have agreed.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"remind\",\"description\":\"Remind a supplier.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"label\",\"description\":\"Print a label on the only printer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"ship\",\"description\":\"Ship an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"book\",\"description\":\"Book an order in the ledger.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"quote\",\"description\":\"Get today''s price.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"courier\",\"description\":\"Delegate a task to the courier agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"}}}],\"messages\":[{\"role\":\"system\",\"content\":\"Be the canary.\"},"],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO "runkeel_request_forms" VALUES('f18ee5f12c4854093ced','{"api":"chat","head":["{\"model\":\"down\",\"messages\":["],"hides_credentials":false,"author_id":"cb7f0adddf5c","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO "runkeel_request_forms" VALUES('9d92f1359882561f87f2','{"api":"chat","head":["{\"model\":\"busy\",\"messages\":["],"hides_credentials":false,"author_id":"e563358dae6d","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
CREATE TABLE runkeel_reused_keys (
	tenant TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	PRIMARY KEY (tenant, session_id, tool, "key")
);
CREATE TABLE runkeel_runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	tenant TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	request_hash TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	waiting_on TEXT, 
	wake_at BIGINT, 
	owner TEXT, 
	epoch INTEGER DEFAULT 0 NOT NULL, 
	position INTEGER DEFAULT 0 NOT NULL, 
	signals INTEGER DEFAULT 0 NOT NULL, 
	crashes INTEGER DEFAULT 0 NOT NULL, 
	alone BOOLEAN DEFAULT false NOT NULL, 
	cancelled BOOLEAN DEFAULT false NOT NULL, 
	erased BOOLEAN DEFAULT false NOT NULL, 
	session_id TEXT, 
	data_subject TEXT, 
	parent BIGINT, 
	root BIGINT, 
	retried_as TEXT, 
	created_at BIGINT NOT NULL, 
	finished_at BIGINT, 
	code TEXT, 
	steps INTEGER DEFAULT 0 NOT NULL, 
	cost BIGINT
, deadline BIGINT, priority INTEGER DEFAULT 0 NOT NULL, precedence INTEGER DEFAULT 0 NOT NULL, failed_tool_calls INTEGER DEFAULT 0 NOT NULL, batch TEXT, requested_by TEXT, turn BIGINT, follows BIGINT, messages_end BIGINT, pending_in TEXT, agent_version TEXT, pin TEXT DEFAULT '' NOT NULL, dry_run BOOLEAN DEFAULT false NOT NULL, retry_of TEXT, inherited_cost BIGINT, what_if_of TEXT, what_if_session TEXT);
INSERT INTO "runkeel_runs" VALUES(1,'default','deferred','desk','e859f008e9b746a8fecd8cfea1b7051d',2,'waiting','deferred',1798776165573750,'worker-c89b0e76@0022',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689765342644,NULL,NULL,1,557000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(2,'default','deferred-in-vain','desk','6a09ad451747acbd8bb392befd1a8d57',2,'waiting','deferred',1798691565726026,'worker-c89b0e76@0022',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689765635349,NULL,NULL,1,560000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(3,'default','deferred-in-child','desk','d56022d1b986a9d0da4f25d500d1453c',2,'waiting','children',NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689765771918,NULL,NULL,1,584000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(4,'default','short-sleep','desk','a44c49e079ca6411f38558bdc6ee37be',2,'waiting','sleep',1798691565898200,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689765779149,NULL,NULL,1,554000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(5,'default','runkeel:child_af5ce572d80c1f7c5cea00c2','courier','',2,'waiting','deferred',1798776166171633,'worker-c89b0e76@0022',1,5,0,0,0,0,0,NULL,NULL,3,3,NULL,1798689765845214,NULL,NULL,1,99000,NULL,0,2,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(6,'default','long-sleep','desk','930ae3199efbc9cfb41b7de6319e7f57',2,'waiting','sleep',1798776166148700,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689765990669,NULL,NULL,1,557000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(7,'default','backing-off','desk','bd523fdeff7696a9af8a0317383e63b9',2,'waiting','backoff',1798691566405295,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689766239295,NULL,NULL,1,555000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(8,'default','within-rate','desk','e3eeb9d65aec14b3db47210d0e6945cd',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,6,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689766413818,1798689766592702,NULL,2,1218000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(9,'default','beyond-rate','desk','aa2c18809442d77f7e80e6db1f8c7689',2,'waiting','tool_limit',NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689766624369,NULL,NULL,1,557000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(10,'default','late','desk','c3d8c4dfbb5b476f46e787983245c1fa',2,'waiting','not_before',1798691566746851,'worker-c89b0e76@0022',1,2,0,0,0,0,0,'late',NULL,NULL,NULL,NULL,1798689766762423,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(11,'default','before-the-late','desk','5e524fedee0cc2918f1946bb4b4f4a52',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,'late',NULL,NULL,NULL,NULL,1798689766794045,1798689767073651,NULL,1,591000,NULL,0,0,0,NULL,NULL,1,NULL,2,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(12,'default','interrupted','desk','b4c41a462026b780aa2e1b47197e4d45',2,'cancelled',NULL,NULL,'worker-c89b0e76@0022',2,4,1,0,0,1,0,'chat',NULL,NULL,NULL,NULL,1798689767217959,1798689767507935,'interrupted',1,554000,NULL,0,1,0,NULL,NULL,1,NULL,3,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(13,'default','interrupting','desk','de4114003115c6907d333af92b216d33',2,'waiting','deferred',1798776168573394,'worker-c89b0e76@0022',2,6,1,0,0,0,0,'chat',NULL,NULL,NULL,NULL,1798689767421707,NULL,NULL,1,629000,NULL,0,0,0,NULL,NULL,2,NULL,NULL,'chat','v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(14,'default','queued-turn','desk','2c144bfc60c1e2ccd113aaa6761b497c',2,'waiting','session',NULL,'worker-c89b0e76@0022',1,2,0,0,0,0,0,'chat',NULL,NULL,NULL,NULL,1798689769038267,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,3,NULL,NULL,'chat',NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(15,'default','pinned','desk','2e79eb17051d6628863d063855103c60',2,'waiting','deferred',1798776170169964,'worker-c89b0e76@0022',1,5,0,0,0,0,0,'canary',NULL,NULL,NULL,NULL,1798689769264877,NULL,NULL,1,558000,NULL,0,0,0,NULL,NULL,1,NULL,NULL,'canary','v2','desk@v2',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(16,'default','batch-done','desk','e28ee242c9b06db18524fbfa8ef33a3b',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,6,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689770654904,1798689771523114,NULL,2,1212000,NULL,-5,0,0,'night',NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(17,'default','batch-fatal','desk','b6548d2c3040faba0670551cae1b6a46',2,'failed',NULL,NULL,'worker-c89b0e76@0022',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689772356476,1798689774680355,'tool_failed',1,554000,NULL,-5,0,1,'night',NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(18,'default','what-if','desk','495fb81e2e1a80bb4e999c98380f7320',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,4,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689777383742,1798689780007320,NULL,2,1244000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v2','desk@v2',1,NULL,0,'batch-done',NULL);
INSERT INTO "runkeel_runs" VALUES(19,'default','triggered','desk','c417ed3f0f406485598c2f91621ae0d5',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689780590397,1798689782784624,NULL,1,591000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(20,'default','erased','desk','171b4d735a03f7c635e1e086bb664f0b',2,'completed',NULL,NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,1,NULL,NULL,NULL,NULL,NULL,1798689783705795,1798689784824311,NULL,1,591000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(21,'default','voted','desk','fe3daa84178ad136a72fd0407bb4827d',2,'waiting','approval',1798776189669078,'worker-c89b0e76@0022',2,4,1,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689788878980,NULL,NULL,1,554000,NULL,0,1,0,NULL,'cem',NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(22,'default','paused','desk','8a98cea715e698f31f294176745fb80d',2,'waiting','pause:000000000001',NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689793263248,NULL,NULL,1,554000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(23,'default','with-upload','desk','11bb004075d65ad9bb8f04c10c809ab0',2,'waiting','deferred',1798776197595402,'worker-c89b0e76@0022',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689795319654,NULL,NULL,1,590000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(24,'default','outage-0','on-a-model-that-is-down','6f1c273d8efac748f6da80f797050fb5',2,'waiting','outage:0f825464b8c4',1798689828459644,'worker-c89b0e76@0022',3,7,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689799637551,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(25,'default','outage-1','on-a-model-that-is-down','90d2ecd3da52ec2945ce9709f47af389',2,'waiting','outage:0f825464b8c4',1798689848140407,'worker-c89b0e76@0022',4,7,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689799744701,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(26,'default','outage-2','on-a-model-that-is-down','ec48440f2e214e98165194f104165473',2,'waiting','outage:0f825464b8c4',1798689837116413,'worker-c89b0e76@0022',3,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689800012223,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(27,'default','outage-3','on-a-model-that-is-down','ffdeb3d7fd25780868c5d9af881f6bcd',2,'waiting','outage:0f825464b8c4',1798689843648824,'worker-c89b0e76@0022',3,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689800671206,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(28,'default','outage-4','on-a-model-that-is-down','3913e88ec05d761dba56b6365d303af7',2,'waiting','outage:0f825464b8c4',1798689829989027,'worker-c89b0e76@0022',2,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689801185597,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(29,'default','outage-5','on-a-model-that-is-down','ad10dea513cf42353d74a994f1f93d22',2,'waiting','outage:0f825464b8c4',1798689832933166,'worker-c89b0e76@0022',4,6,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689801432656,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(30,'default','refused','on-a-model-that-is-busy','e543db67b57b4b61d57c7746fad3857f',2,'waiting','backoff',1798690412104978,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689811077470,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(31,'default','rate-limited','on-a-model-that-is-busy','160336877634c25eee8ecea154c424ec',2,'waiting','rate_limit:583f1dc91982',1798690422158562,'worker-c89b0e76@0022',1,2,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689812673126,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(32,'default','streamed','desk','82c4c273d54058d48582f315468d704d',2,'running',NULL,1798689832616154,'worker-c89b0e76@0022',1,2,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689813728608,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(33,'default','has-the-place','desk','284c57f90008ec548bc452a2e08562f9',2,'running',NULL,1798689832616190,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689813782717,NULL,NULL,1,555000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(34,'default','completed-early','desk','1653e2bbae0d167a53eaae3d4edc5b7e',2,'running',NULL,1798689828919110,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689813919110,NULL,NULL,1,557000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(35,'default','what-if-in-flight','desk','5f6086e30ff0d2dc0c270c65d8ef4aa6',2,'running',NULL,1798689830169411,'worker-c89b0e76@0022',1,2,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689814586954,NULL,NULL,1,554000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',1,NULL,554000,'batch-done',NULL);
INSERT INTO "runkeel_runs" VALUES(36,'default','wants-the-place','desk','569732528c3c75566630ae4af942b924',2,'waiting','tool_limit',NULL,'worker-c89b0e76@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689816152105,NULL,NULL,1,555000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'v1','desk@v1',0,NULL,NULL,NULL,NULL);
CREATE TABLE runkeel_schedule_records (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	tenant TEXT NOT NULL, 
	name TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	until BIGINT, 
	identity TEXT, 
	"by" TEXT, 
	reason TEXT, 
	run_id TEXT
);
INSERT INTO "runkeel_schedule_records" VALUES(1,'default','hourly','added',1798689765303698,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_schedule_records" VALUES(2,'default','yearly','added',1798689765303698,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_schedule_records" VALUES(3,'default','yearly','triggered',1798689780486062,NULL,'19b891323511367802a8e407ebef8403','ann',NULL,'triggered');
INSERT INTO "runkeel_schedule_records" VALUES(4,'default','yearly','paused',1798689792358509,NULL,'bba9af96b6cf9fc77b68233aa4215ec9','ann',NULL,NULL);
CREATE TABLE runkeel_schedule_sets (
	agent TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	in_force BOOLEAN DEFAULT false NOT NULL, 
	seen_at BIGINT NOT NULL, 
	PRIMARY KEY (agent, digest)
);
INSERT INTO "runkeel_schedule_sets" VALUES('courier','965c0ef2e0e70da6e4a6e8a496998682',1,1798689795562068);
INSERT INTO "runkeel_schedule_sets" VALUES('desk','965c0ef2e0e70da6e4a6e8a496998682',1,1798689795562078);
INSERT INTO "runkeel_schedule_sets" VALUES('on-a-model-that-is-busy','965c0ef2e0e70da6e4a6e8a496998682',1,1798689795562080);
INSERT INTO "runkeel_schedule_sets" VALUES('on-a-model-that-is-down','965c0ef2e0e70da6e4a6e8a496998682',1,1798689795562082);
CREATE TABLE runkeel_schedules (
	tenant TEXT NOT NULL, 
	name TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	definition TEXT, 
	fingerprint TEXT, 
	paused BOOLEAN DEFAULT false NOT NULL, 
	next_at BIGINT, 
	last_tick BIGINT, 
	last_outcome TEXT, 
	last_run_id TEXT, 
	PRIMARY KEY (tenant, name)
);
INSERT INTO "runkeel_schedules" VALUES('default','hourly','desk','{"tenant":"default","name":"hourly","agent":"desk","timing":{"every":3600000000},"missed":"latest","overlap":"skip","run_fields":{"input":[]}}','9a7dec223d37c75756f8918e128a6ea3',0,1798693200000000,NULL,NULL,NULL);
INSERT INTO "runkeel_schedules" VALUES('default','yearly','desk','{"tenant":"default","name":"yearly","agent":"desk","timing":{"cron":"0 9 1 JAN *","timezone":"Europe/Oslo"},"missed":"latest","overlap":"skip","run_fields":{"input":[]}}','78d131b3b472678a38ebcd0a38ef3021',1,NULL,NULL,NULL,'triggered');
CREATE TABLE runkeel_search_entries (
	run INTEGER NOT NULL, 
	preview TEXT NOT NULL, 
	keywords TEXT NOT NULL, 
	PRIMARY KEY (run)
);
INSERT INTO "runkeel_search_entries" VALUES(1,'"export, order: D"',' 166559285671875 89346613765374 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(2,'"export, order: never"',' 192238112315728 166559285671875 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(3,'"courier, task: [[\"export\", {\"order\": \"C\"}]]"',' 236335001913728 278123704489795 166559285671875 280414119467335 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(4,'"wait, minutes: 30"',' 236928202819313 151339889009626 160703371406267 ');
INSERT INTO "runkeel_search_entries" VALUES(5,'"[[\"export\", {\"order\": \"C\"}]]"',' 129082417871851 166559285671875 280414119467335 ');
INSERT INTO "runkeel_search_entries" VALUES(6,'"wait, minutes: 1440"',' 236928202819313 151339889009626 49723928130149 ');
INSERT INTO "runkeel_search_entries" VALUES(7,'"quote, order: Q"',' 167290505124680 166559285671875 100746908964005 ');
INSERT INTO "runkeel_search_entries" VALUES(8,'"remind, order: 1"',' 252747026194272 259193653882888 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(9,'"remind, order: 2"',' 252747026194272 5378010965929 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(10,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(11,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(12,'"pay, order: I"',' 134639421510475 166559285671875 104132816114419 ');
INSERT INTO "runkeel_search_entries" VALUES(13,'"export, order: I"',' 104132816114419 166559285671875 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(14,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(15,'"export, order: P"',' 129082417871851 166559285671875 30438477332451 ');
INSERT INTO "runkeel_search_entries" VALUES(16,'"ship, order: B"',' 177162312044785 64865453793795 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(17,'"book, order: B"',' 152243283403168 177162312044785 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(18,'"ship, order: B"',' 177162312044785 64865453793795 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(19,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(21,'"pay, order: V"',' 134639421510475 166559285671875 12825865852165 ');
INSERT INTO "runkeel_search_entries" VALUES(22,'"ship, order: P"',' 64865453793795 166559285671875 30438477332451 ');
INSERT INTO "runkeel_search_entries" VALUES(23,'"export, order: U"',' 166559285671875 21401010307951 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(24,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(25,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(26,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(27,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(28,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(29,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(30,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(31,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(32,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(33,'"label, order: 1"',' 259193653882888 250031713135074 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(34,'"export, order: E"',' 139168170278071 166559285671875 129082417871851 ');
INSERT INTO "runkeel_search_entries" VALUES(35,'"ship, order: B"',' 177162312044785 64865453793795 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(36,'"label, order: 2"',' 5378010965929 250031713135074 166559285671875 ');
CREATE TABLE runkeel_sent_decisions (
	command_id TEXT NOT NULL, 
	wait TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	sender TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	is_edit BOOLEAN DEFAULT false NOT NULL, 
	digest TEXT NOT NULL, 
	typed TEXT, 
	sent_at BIGINT NOT NULL, 
	on_broker BOOLEAN DEFAULT false NOT NULL, 
	refusal TEXT, 
	seen_at BIGINT, 
	PRIMARY KEY (command_id)
);
INSERT INTO "runkeel_sent_decisions" VALUES('second-yes','approval_d2365700391629714bca9dd0',21,'bob','approve',0,'aee294a868ea7d8a747ac2c0d9e7d0f1','{"comment":""}',1798689791959058,1,NULL,NULL);
CREATE TABLE runkeel_served_versions (
	agent TEXT NOT NULL, 
	version TEXT NOT NULL, 
	share FLOAT, 
	served_until BIGINT NOT NULL, 
	PRIMARY KEY (agent, version)
);
INSERT INTO "runkeel_served_versions" VALUES('desk','v1',NULL,1798689817732445);
INSERT INTO "runkeel_served_versions" VALUES('desk','v2',0.0,1798689817750776);
CREATE TABLE runkeel_sessions (
	tenant TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	history TEXT, 
	state TEXT, 
	shape TEXT, 
	updated_at BIGINT NOT NULL, late_effects TEXT, private_to TEXT, last_turn BIGINT DEFAULT 0 NOT NULL, agent_versions TEXT, 
	PRIMARY KEY (tenant, session_id)
);
INSERT INTO "runkeel_sessions" VALUES('default','late','[11,0,2]',NULL,NULL,1798689767088167,NULL,NULL,1,'{"desk":"v1"}');
INSERT INTO "runkeel_sessions" VALUES('default','chat','[12,0,3]',NULL,NULL,1798689768954119,NULL,NULL,3,'{"desk":"v1"}');
INSERT INTO "runkeel_sessions" VALUES('default','canary',NULL,NULL,NULL,1798689769231716,NULL,NULL,1,NULL);
CREATE TABLE runkeel_signals (
	run BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	entries TEXT NOT NULL, 
	PRIMARY KEY (run, number)
);
CREATE TABLE runkeel_stray_attempts (
	run BIGINT NOT NULL, 
	call TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	alive_until BIGINT NOT NULL, 
	PRIMARY KEY (run, call, attempt)
);
CREATE TABLE runkeel_tool_lines (
	run BIGINT NOT NULL, 
	call TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	rank INTEGER NOT NULL, 
	kept_until BIGINT, 
	PRIMARY KEY (run, call)
);
INSERT INTO "runkeel_tool_lines" VALUES(9,'1.1','remind','default',0,NULL);
INSERT INTO "runkeel_tool_lines" VALUES(36,'1.1','label','default',0,NULL);
CREATE TABLE runkeel_tool_names (
	name TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "runkeel_tool_names" VALUES('book');
INSERT INTO "runkeel_tool_names" VALUES('courier');
INSERT INTO "runkeel_tool_names" VALUES('export');
INSERT INTO "runkeel_tool_names" VALUES('label');
INSERT INTO "runkeel_tool_names" VALUES('pay');
INSERT INTO "runkeel_tool_names" VALUES('quote');
INSERT INTO "runkeel_tool_names" VALUES('remind');
INSERT INTO "runkeel_tool_names" VALUES('ship');
INSERT INTO "runkeel_tool_names" VALUES('wait');
CREATE TABLE runkeel_tool_places (
	id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	held_until BIGINT, 
	started_at BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO "runkeel_tool_places" VALUES('c96b6d531771449ea7000a1c19b0b861','remind','worker-c89b0e76@0022',NULL,1798689766543662);
INSERT INTO "runkeel_tool_places" VALUES('932d8fae427d4638962a8c5a280aadb0','label','worker-c89b0e76@0022',1798689830645483,NULL);
CREATE TABLE runkeel_upload_uses (
	run BIGINT NOT NULL, 
	url TEXT NOT NULL, 
	PRIMARY KEY (run, url)
);
INSERT INTO "runkeel_upload_uses" VALUES(23,'upload:c39053b5ba039b042e07b0a10d756c7d');
CREATE TABLE runkeel_uploads (
	url TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	requested_by TEXT, 
	data_subject TEXT, 
	filename TEXT, 
	media_type TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	recent_since BIGINT, 
	content BLOB NOT NULL, 
	PRIMARY KEY (url)
);
INSERT INTO "runkeel_uploads" VALUES('upload:c39053b5ba039b042e07b0a10d756c7d','default',NULL,NULL,'used.pdf','application/pdf',11,1798689795231549,X'25504446207573656420FF');
INSERT INTO "runkeel_uploads" VALUES('upload:b1941b2f6636ed59f32d7b16713876c2','default',NULL,NULL,'unused.pdf','application/pdf',13,1798689799446365,X'2550444620756E7573656420FF');
CREATE TABLE runkeel_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT runkeel_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "runkeel_version" VALUES('0022');
CREATE TABLE runkeel_waits (
	id TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	tenant TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	agent TEXT NOT NULL, 
	call TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	fingerprint TEXT, 
	details TEXT NOT NULL, 
	asked_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	verdict TEXT, 
	settled TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "runkeel_waits" VALUES('approval_0f38fd9fb0880ffe4d99e695',12,'default','interrupted','desk','1.1','approval','pay','a6fbbed312e62854','{"approvers":["ann","bob","cem"],"quorum":2,"tool":"pay","arguments":{"order":"I"},"summary":"pay(order=\"I\")","defaults":[]}',1798689767335550,1798776167335498,'withdrawn','{"kind":"settled","at":1798689767507492,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","verdict":"withdrawn","comment":"the run is ending"}');
INSERT INTO "runkeel_waits" VALUES('approval_d2365700391629714bca9dd0',21,'default','voted','desk','1.1','approval','pay','a6fbbed312e62854','{"approvers":["ann","bob","cem"],"quorum":2,"requested_by":"cem","tool":"pay","arguments":{"order":"V"},"summary":"pay(order=\"V\")","defaults":[],"votes":[{"at":1798689790986353,"call":"1.1","wait_id":"approval_d2365700391629714bca9dd0","by":"ann","missing":1,"digest":"bd637ce47cee30b79cfd6e46d0393e18","command_id":"9d196a77-926d-4949-b2a9-a1fca0ddfda0"}]}',1798689789669123,1798776189669078,NULL,NULL);
CREATE UNIQUE INDEX runkeel_dead_letters_delivery ON runkeel_dead_letters (delivery);
CREATE UNIQUE INDEX runkeel_erasures_identity ON runkeel_erasures (identity);
CREATE INDEX runkeel_erasures_open ON runkeel_erasures (number) WHERE finished_at IS NULL;
CREATE INDEX runkeel_keys_run ON runkeel_keys (run);
CREATE INDEX runkeel_messages_topic ON runkeel_messages (topic, due_at);
CREATE INDEX runkeel_runs_cancelled ON runkeel_runs (owner) WHERE cancelled AND finished_at IS NULL;
CREATE INDEX runkeel_runs_finished ON runkeel_runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runkeel_runs_kept ON runkeel_runs (finished_at) WHERE finished_at IS NOT NULL AND NOT erased;
CREATE UNIQUE INDEX runkeel_runs_name ON runkeel_runs (run_id, tenant);
CREATE INDEX runkeel_runs_root ON runkeel_runs (root) WHERE root IS NOT NULL;
CREATE INDEX runkeel_runs_session ON runkeel_runs (session_id, tenant, id) WHERE session_id IS NOT NULL;
CREATE INDEX runkeel_runs_subject ON runkeel_runs (data_subject) WHERE data_subject IS NOT NULL;
CREATE INDEX runkeel_runs_timers ON runkeel_runs (status, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runkeel_runs_waiting ON runkeel_runs (waiting_on, agent) WHERE waiting_on IS NOT NULL;
CREATE INDEX runkeel_waits_open ON runkeel_waits (asked_at, agent, topic) WHERE verdict IS NULL;
CREATE INDEX runkeel_waits_run ON runkeel_waits (run);
CREATE TRIGGER runkeel_runs_new_owner BEFORE INSERT ON runkeel_runs WHEN NEW.owner LIKE '%-________' BEGIN SELECT RAISE(ABORT, 'a runkeel 0.1.0 worker cannot claim a run: upgrade it'); END;
CREATE TRIGGER runkeel_runs_next_owner BEFORE UPDATE OF owner ON runkeel_runs WHEN NEW.owner LIKE '%-________' BEGIN SELECT RAISE(ABORT, 'a runkeel 0.1.0 worker cannot claim a run: upgrade it'); END;
CREATE INDEX runkeel_runs_deadline ON runkeel_runs (deadline) WHERE deadline IS NOT NULL AND finished_at IS NULL;
CREATE INDEX runkeel_tool_places_tool ON runkeel_tool_places (tool);
CREATE INDEX runkeel_tool_lines_order ON runkeel_tool_lines (tool, tenant, rank, run, call) WHERE kept_until IS NULL;
CREATE INDEX runkeel_tool_lines_kept ON runkeel_tool_lines (tool, kept_until) WHERE kept_until IS NOT NULL;
CREATE INDEX runkeel_schedules_next ON runkeel_schedules (next_at);
CREATE INDEX runkeel_schedule_records_name ON runkeel_schedule_records (tenant, name, id);
CREATE UNIQUE INDEX runkeel_schedule_records_identity ON runkeel_schedule_records (identity);
CREATE INDEX runkeel_completions_early ON runkeel_completions (tenant, early_since) WHERE early_since IS NOT NULL;
CREATE INDEX runkeel_runs_batch ON runkeel_runs (batch, id) WHERE batch IS NOT NULL;
CREATE INDEX runkeel_runs_failed_calls ON runkeel_runs (id) WHERE failed_tool_calls > 0;
CREATE INDEX runkeel_charges_batch ON runkeel_charges (batch) WHERE batch IS NOT NULL;
CREATE INDEX runkeel_runs_requester ON runkeel_runs (requested_by, tenant, id) WHERE requested_by IS NOT NULL;
CREATE INDEX runkeel_uploads_recent ON runkeel_uploads (recent_since) WHERE recent_since IS NOT NULL;
CREATE INDEX runkeel_uploads_requester ON runkeel_uploads (requested_by, tenant) WHERE recent_since IS NOT NULL;
CREATE INDEX runkeel_uploads_subject ON runkeel_uploads (data_subject) WHERE data_subject IS NOT NULL;
CREATE INDEX runkeel_upload_uses_url ON runkeel_upload_uses (url);
CREATE INDEX runkeel_runs_tenant ON runkeel_runs (tenant, id, created_at, agent) WHERE agent <> '';
CREATE INDEX runkeel_runs_stopped ON runkeel_runs (tenant, id, code) WHERE code IS NOT NULL;
CREATE INDEX runkeel_runs_pending_turns ON runkeel_runs (pending_in, tenant, turn) WHERE pending_in IS NOT NULL;
CREATE INDEX runkeel_runs_agent_version ON runkeel_runs (agent_version, id) WHERE agent_version IS NOT NULL;
CREATE INDEX runkeel_runs_queue ON runkeel_runs (tenant, agent, pin, priority DESC, precedence DESC, id) WHERE status = 'queued';
CREATE UNIQUE INDEX runkeel_pauses_name ON runkeel_pauses (tenant, pause_id);
CREATE INDEX runkeel_pauses_in_force ON runkeel_pauses (id) WHERE resumed_at IS NULL;
CREATE INDEX runkeel_sent_decisions_wait ON runkeel_sent_decisions (wait);
CREATE INDEX runkeel_sent_decisions_run ON runkeel_sent_decisions (run);
CREATE INDEX runkeel_sent_decisions_unseen ON runkeel_sent_decisions (sender, sent_at) WHERE seen_at IS NULL;
CREATE INDEX runkeel_runs_tenants_batches ON runkeel_runs (tenant, batch, id) WHERE batch IS NOT NULL AND parent IS NULL;
CREATE INDEX runkeel_deferred_calls_order ON runkeel_deferred_calls (deferred_at, run, call);
CREATE INDEX runkeel_runs_what_if_of ON runkeel_runs (what_if_of) WHERE what_if_of IS NOT NULL;
CREATE INDEX runkeel_runs_what_if_session ON runkeel_runs (what_if_session) WHERE what_if_session IS NOT NULL;
CREATE INDEX runkeel_search_entries_keywords ON runkeel_search_entries (keywords) WHERE false;
CREATE INDEX runkeel_runs_created ON runkeel_runs (created_at);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runkeel_schedule_records',4);
INSERT INTO "sqlite_sequence" VALUES('runkeel_runs',36);
INSERT INTO "sqlite_sequence" VALUES('runkeel_outbox',22);
INSERT INTO "sqlite_sequence" VALUES('runkeel_erasures',1);
INSERT INTO "sqlite_sequence" VALUES('runkeel_pauses',1);
COMMIT;
