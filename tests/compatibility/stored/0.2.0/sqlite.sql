-- {"effects": [["refund", "F"], ["mail", "L"], ["mail", "G"], ["mail", "W"], ["charge", "I", "ecf99f626c520629d4efda4bcdc3d0ad"]], "cost_usd": "0.002933", "question_id": "question_5a1763f1a87af25c02790f19", "approvals": {"gated": "approval_fe46a877c3ef40df64b1d915", "parent": "approval_0c3420dd83ab134f357c2a39"}, "at": 1798689749861125}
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
INSERT INTO "runkeel_agents" VALUES('clerk','d4afb57e9d5819b7',1,1798689746281439,'0022','{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}',1798689746243500);
INSERT INTO "runkeel_agents" VALUES('shop','f37b265abbe703b1',1,1798689746283636,'0022','{"":{"max_steps":6,"max_cost_usd":"0.5","max_repeats":3,"max_children":20,"max_depth":3}}',1798689746270174);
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
INSERT INTO "runkeel_budgets" VALUES('2026-12','default',100000000000,12196000,9406000,NULL,0,'shop',0,NULL);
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
INSERT INTO "runkeel_charges" VALUES(1798689746514207,1,'default','shop','small',1,879,0,6,891000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689747009342,1,'default','shop','small',1,946,0,13,972000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689747136157,1,'default','shop','small',1,1024,0,23,1070000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689747271350,2,'default','shop','small',1,862,0,5,872000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689747640490,3,'default','shop','small',1,864,0,7,878000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689747703242,3,'default','shop','small',1,963,0,17,997000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689748323221,4,'default','shop','small',1,1040,0,7,1054000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689748737380,6,'default','shop','small',1,871,0,5,881000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689748843507,6,'default','shop','small',1,937,0,6,949000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689749096697,7,'default','shop','small',1,874,0,13,900000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689749242763,8,'default','clerk','small',1,101,0,6,113000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689749630130,10,'default','shop','small',1,862,0,5,872000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689749684290,11,'default','shop','small',1,862,0,5,872000,0,'2026-12',NULL,NULL,NULL);
INSERT INTO "runkeel_charges" VALUES(1798689749750338,12,'default','shop','small',1,863,0,6,875000,0,'2026-12',NULL,NULL,NULL);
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
INSERT INTO "runkeel_files" VALUES(1,'a.md',X'636166C3A9');
CREATE TABLE runkeel_journal (
	run BIGINT NOT NULL, 
	position INTEGER NOT NULL, 
	epoch INTEGER NOT NULL, 
	page TEXT NOT NULL, 
	PRIMARY KEY (run, position)
);
INSERT INTO "runkeel_journal" VALUES(1,0,0,'[{"kind":"requested","at":1798689746314753,"request":{"tenant":"default","command_id":"f6967bae-f0de-4ee8-9609-815934808405","run_id":"finished","agent":"shop","input":[["refund",{"order":"F"}],["write_file",{"path":"a.md","content":"caf\u00e9"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(1,1,1,'[{"kind":"resumed","at":1798689746428627,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"started","at":1798689746428950,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689746429148,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689746434239,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689746461928,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2930102033,"output_cap":4096}},{"kind":"reserved","at":1798689746461928,"model":"small","input_tokens":3554,"output_tokens":4096,"cost":11746000,"period":"2026-12","size":3490,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,2,1,'[{"kind":"replied","at":1798689746514207,"model":"small","input_tokens":879,"output_tokens":6,"cost":891000,"calls":[["call_0_0","refund","{\"order\": \"F\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689746533840,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689746533840,"call":"1.1","arguments":{"order":"F","cents":1200},"fingerprint":"8f65b979acf744be","key":"66804d12743756eb85fb3115e558e09a","gated":true},{"kind":"asked","at":1798689746533912,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","defaults":["/cents"]},"expires_at":1798776146533750},{"kind":"parked","at":1798689746537941,"reason":"approval","until":1798776146533750}]');
INSERT INTO "runkeel_journal" VALUES(1,3,2,'[{"kind":"resumed","at":1798689746794769,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"settled","at":1798689746805089,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"36c07a9d-40d3-419a-8f9a-d6be193cdd3a"}]');
INSERT INTO "runkeel_journal" VALUES(1,4,2,'[{"kind":"refused","command":"","code":"","message":"","at":1798689746874805,"ids":{"kind":"guarded","at":1798689746874805,"call":"1.1","key":"66804d12743756eb85fb3115e558e09a"}},{"kind":"began","at":1798689746875084,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(1,5,2,'[{"kind":"resulted","at":1798689746935624,"call":"1.1","outcome":"done","content":"refund F: done","seconds":0.0006}]');
INSERT INTO "runkeel_journal" VALUES(1,6,2,'[{"kind":"refused","command":"","code":"","message":"","at":1798689746981814,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":1107074961,"output_cap":4096}},{"kind":"reserved","at":1798689746981814,"model":"small","input_tokens":1212,"output_tokens":4096,"cost":9404000,"period":"2026-12","size":3759,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,7,2,'[{"kind":"replied","at":1798689747009342,"model":"small","input_tokens":946,"output_tokens":13,"cost":972000,"calls":[["call_1_0","write_file","{\"path\": \"a.md\", \"content\": \"caf\\u00e9\"}","transactional"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689747009901,"ids":{"defaults":["/append"]}},{"kind":"vetted","at":1798689747009901,"call":"2.1","arguments":{"path":"a.md","content":"caf\u00e9","append":false},"fingerprint":"b07b7ff6530df35b"},{"kind":"began","at":1798689747012083,"call":"2.1","effect":"transactional"}]');
INSERT INTO "runkeel_journal" VALUES(1,8,2,'[{"kind":"resulted","at":1798689747058674,"call":"2.1","outcome":"done","content":"a.md now has 5 bytes.","seconds":0.0147}]');
INSERT INTO "runkeel_journal" VALUES(1,9,2,'[{"kind":"refused","command":"","code":"","message":"","at":1798689747074789,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3935384234,"output_cap":4096}},{"kind":"reserved","at":1798689747074789,"model":"small","input_tokens":1321,"output_tokens":4096,"cost":9513000,"period":"2026-12","size":4070,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,10,2,'[{"kind":"replied","at":1798689747136157,"model":"small","input_tokens":1024,"output_tokens":23,"cost":1070000,"text":"{\"results\": [\"refund F: done\", \"a.md now has 5 bytes.\"], \"turns\": 1, \"knows_oslo\": false}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_2_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798689747136550,"stage":"output","verdict":"pass","output":{"results":["refund F: done","a.md now has 5 bytes."],"turns":1,"knows_oslo":false}},{"kind":"finished","at":1798689747136639,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(2,0,0,'[{"kind":"requested","at":1798689747224686,"request":{"tenant":"default","command_id":"5f0a9612-da14-4504-b229-3eacb1790493","run_id":"failed","agent":"shop","input":[["mail",{"order":"L"}]],"limits":{"max_steps":1}}}]');
INSERT INTO "runkeel_journal" VALUES(2,1,1,'[{"kind":"started","at":1798689747254689,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689747254864,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689747255728,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689747257217,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2651220901,"output_cap":4096}},{"kind":"reserved","at":1798689747257217,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(2,2,1,'[{"kind":"replied","at":1798689747271350,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"L\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689747271715,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689747271715,"call":"1.1","arguments":{"order":"L"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689747271860,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(2,3,1,'[{"kind":"resulted","at":1798689747298717,"call":"1.1","outcome":"done","content":"mail L: done","seconds":0.0001}]');
INSERT INTO "runkeel_journal" VALUES(2,4,1,'[{"kind":"stopped","at":1798689747304283,"code":"max_steps","message":"the run used its 1 steps"},{"kind":"finished","at":1798689747304338,"status":"failed"}]');
INSERT INTO "runkeel_journal" VALUES(3,0,0,'[{"kind":"requested","at":1798689747414460,"request":{"tenant":"default","command_id":"0b3338b1-10f6-460b-918b-fe74af25ee2b","run_id":"turn-1","agent":"shop","input":[["remember",{"city":"Oslo"}]],"session_id":"s"}}]');
INSERT INTO "runkeel_journal" VALUES(3,1,1,'[{"kind":"resumed","at":1798689747542569,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"started","at":1798689747574722,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689747575011,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689747579853,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689747583350,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2469982076,"output_cap":4096}},{"kind":"reserved","at":1798689747583350,"model":"small","input_tokens":3494,"output_tokens":4096,"cost":11686000,"period":"2026-12","size":3430,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(3,2,1,'[{"kind":"replied","at":1798689747640490,"model":"small","input_tokens":864,"output_tokens":7,"cost":878000,"calls":[["call_0_0","remember","{\"city\": \"Oslo\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798689747640921,"call":"1.1","outcome":"done","content":"Recorded: city.","state":{"city":"Oslo"}},{"kind":"refused","command":"","code":"","message":"","at":1798689747641457,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2765506115,"output_cap":4096,"reminder":"[Notes kept for you, not a new request]\nWhat is known so far:\n- city: Oslo"}},{"kind":"reserved","at":1798689747641457,"model":"small","input_tokens":1324,"output_tokens":4096,"cost":9516000,"period":"2026-12","size":3704,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(3,3,1,'[{"kind":"replied","at":1798689747703242,"model":"small","input_tokens":963,"output_tokens":17,"cost":997000,"text":"{\"results\": [\"Recorded: city.\"], \"turns\": 1, \"knows_oslo\": true}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_1_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798689747703530,"stage":"output","verdict":"pass","output":{"results":["Recorded: city."],"turns":1,"knows_oslo":true}},{"kind":"finished","at":1798689747703592,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(4,0,0,'[{"kind":"requested","at":1798689747974564,"request":{"tenant":"default","command_id":"147ff390-7739-413b-b76d-384cae385814","run_id":"turn-2","agent":"shop","input":[["ask",{"question":"When?"}]],"session_id":"s"}}]');
INSERT INTO "runkeel_journal" VALUES(4,1,1,'[{"kind":"resumed","at":1798689748161510,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689748280156,"ids":{"session_versions":{"shop":null},"earlier":[3,0,4]}},{"kind":"started","at":1798689748280156,"definition":"f37b265abbe703b1","state":{"city":"Oslo"},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689748283718,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689748284403,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3703192574,"output_cap":4096,"reminder":"[Notes kept for you, not a new request]\nWhat is known so far:\n- city: Oslo"}},{"kind":"reserved","at":1798689748284403,"model":"small","input_tokens":4197,"output_tokens":4096,"cost":12389000,"period":"2026-12","size":4011,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(4,2,1,'[{"kind":"replied","at":1798689748323221,"model":"small","input_tokens":1040,"output_tokens":7,"cost":1054000,"calls":[["call_2_0","ask","{\"question\": \"When?\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_2_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_2_1"}]}},{"kind":"asked","at":1798689748323558,"call":"1.1","wait":"question_5a1763f1a87af25c02790f19","topic":"question","details":{"question":"When?","schema":null},"expires_at":1798776148323221},{"kind":"parked","at":1798689748324662,"reason":"question","until":1798776148323221}]');
INSERT INTO "runkeel_journal" VALUES(5,0,0,'[{"kind":"requested","at":1798689748508999,"request":{"tenant":"default","command_id":"1d5142d4-6eeb-4c47-9a51-8101a3ec457a","run_id":"turn-3","agent":"shop","input":[],"session_id":"s"},"awaits_turn":true}]');
INSERT INTO "runkeel_journal" VALUES(5,1,1,'[{"kind":"resumed","at":1798689748614624,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"parked","at":1798689748614832,"reason":"session"}]');
INSERT INTO "runkeel_journal" VALUES(6,0,0,'[{"kind":"requested","at":1798689748662598,"request":{"tenant":"default","command_id":"a27d3883-9704-47d0-9f91-0a5475bdcec7","run_id":"gated","agent":"shop","input":[["mail",{"order":"G"}],["refund",{"order":"G"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(6,1,1,'[{"kind":"started","at":1798689748672135,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689748672272,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689748673578,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689748679464,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3045875941,"output_cap":4096}},{"kind":"reserved","at":1798689748679464,"model":"small","input_tokens":3522,"output_tokens":4096,"cost":11714000,"period":"2026-12","size":3458,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(6,2,1,'[{"kind":"replied","at":1798689748737380,"model":"small","input_tokens":871,"output_tokens":5,"cost":881000,"calls":[["call_0_0","mail","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689748743014,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689748743014,"call":"1.1","arguments":{"order":"G"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689748743218,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(6,3,1,'[{"kind":"resulted","at":1798689748768630,"call":"1.1","outcome":"done","content":"mail G: done","seconds":0.0002}]');
INSERT INTO "runkeel_journal" VALUES(6,4,1,'[{"kind":"refused","command":"","code":"","message":"","at":1798689748811797,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2958327314,"output_cap":4096}},{"kind":"reserved","at":1798689748811797,"model":"small","input_tokens":1200,"output_tokens":4096,"cost":9392000,"period":"2026-12","size":3723,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(6,5,1,'[{"kind":"replied","at":1798689748843507,"model":"small","input_tokens":937,"output_tokens":6,"cost":949000,"calls":[["call_1_0","refund","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689748871011,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689748871011,"call":"2.1","arguments":{"order":"G","cents":1200},"fingerprint":"8f65b979acf744be","key":"aa61870c76b8f6f57889888fbf24c006","gated":true},{"kind":"asked","at":1798689748871049,"call":"2.1","wait":"approval_fe46a877c3ef40df64b1d915","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","defaults":["/cents"]},"expires_at":1798776148870949},{"kind":"parked","at":1798689748871574,"reason":"approval","until":1798776148870949}]');
INSERT INTO "runkeel_journal" VALUES(7,0,0,'[{"kind":"requested","at":1798689749029597,"request":{"tenant":"default","command_id":"14d5aea6-2ba5-4cda-b73a-8d101e46eedf","run_id":"parent","agent":"shop","input":[["clerk",{"task":"[[\"refund\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(7,1,1,'[{"kind":"started","at":1798689749048019,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689749048188,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689749054182,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689749054676,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":273063072,"output_cap":4096}},{"kind":"reserved","at":1798689749054676,"model":"small","input_tokens":3533,"output_tokens":4096,"cost":11725000,"period":"2026-12","size":3469,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(7,2,1,'[{"kind":"replied","at":1798689749096697,"model":"small","input_tokens":874,"output_tokens":13,"cost":900000,"calls":[["call_0_0","clerk","{\"task\": \"[[\\\"refund\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"spawned","at":1798689749097138,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_cost_usd":"0.4991","max_depth":2}}},{"kind":"parked","at":1798689749097478,"reason":"children"}]');
INSERT INTO "runkeel_journal" VALUES(8,0,0,'[{"kind":"refused","command":"","code":"","message":"","at":1798689749097138,"ids":{"root_digest":"2a35454c4604df3151f5d57018ef0a9f"}},{"kind":"requested","at":1798689749097138,"request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_cost_usd":"0.4991","max_depth":2}},"parent":{"id":7,"run_id":"parent","call":"1.1","root":7,"root_run_id":"parent"}}]');
INSERT INTO "runkeel_journal" VALUES(8,1,1,'[{"kind":"resumed","at":1798689749193268,"reason":"claim","worker":"worker-db1aca8b@0022"},{"kind":"started","at":1798689749193539,"definition":"d4afb57e9d5819b7"},{"kind":"refused","command":"","code":"","message":"","at":1798689749198380,"ids":{"form":"8e838bbb3243718e6be0","checksum":1275680926,"output_cap":4096}},{"kind":"reserved","at":1798689749198380,"model":"small","input_tokens":441,"output_tokens":4096,"cost":8633000,"period":"2026-12","size":377,"shape":2932881165}]');
INSERT INTO "runkeel_journal" VALUES(8,2,1,'[{"kind":"replied","at":1798689749242763,"model":"small","input_tokens":101,"output_tokens":6,"cost":113000,"calls":[["call_0_0","refund","{\"order\": \"C\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689749259035,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689749259035,"call":"1.1","arguments":{"order":"C","cents":1200},"fingerprint":"8f65b979acf744be","key":"c2e8c0cc2e73b9bd1ba9ef1979e73169","gated":true},{"kind":"asked","at":1798689749259069,"call":"1.1","wait":"approval_0c3420dd83ab134f357c2a39","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","defaults":["/cents"]},"expires_at":1798776149258981},{"kind":"parked","at":1798689749259529,"reason":"approval","until":1798776149258981}]');
INSERT INTO "runkeel_journal" VALUES(9,0,0,'[{"kind":"requested","at":1798689749453495,"request":{"tenant":"default","command_id":"44875b0d-2061-44d1-83c1-1ea8cfe7bb14","run_id":"delayed","agent":"shop","input":[],"not_before":1798691549453150}}]');
INSERT INTO "runkeel_journal" VALUES(9,1,1,'[{"kind":"parked","at":1798689749518569,"reason":"not_before","until":1798691549453150}]');
INSERT INTO "runkeel_journal" VALUES(10,0,0,'[{"kind":"requested","at":1798689749563104,"request":{"tenant":"default","command_id":"045b1554-699a-44d4-9f2d-6a629423d9c5","run_id":"in-model","agent":"shop","input":[["look",{"order":"M"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(11,0,0,'[{"kind":"requested","at":1798689749567687,"request":{"tenant":"default","command_id":"f241e9a9-70ce-4a3b-b32d-bfe64496e516","run_id":"in-write","agent":"shop","input":[["mail",{"order":"W"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(10,1,1,'[{"kind":"started","at":1798689749567215,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689749567345,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689749571208,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689749571606,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2249774528,"output_cap":4096}},{"kind":"reserved","at":1798689749571606,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(12,0,0,'[{"kind":"requested","at":1798689749589523,"request":{"tenant":"default","command_id":"c0b917aa-5b55-4215-a0e1-5626d8dfc533","run_id":"in-idempotent","agent":"shop","input":[["charge",{"order":"I"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(11,1,1,'[{"kind":"started","at":1798689749581656,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689749583197,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689749602280,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689749609013,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3218556632,"output_cap":4096}},{"kind":"reserved","at":1798689749609013,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(10,2,1,'[{"kind":"replied","at":1798689749630130,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","look","{\"order\": \"M\"}","read"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798689749638591,"call":"1.1","outcome":"done","content":"{\"order\": \"M\", \"cents\": 1200}","seconds":0.008},{"kind":"refused","command":"","code":"","message":"","at":1798689749639148,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":567811051,"output_cap":4096}},{"kind":"reserved","at":1798689749639148,"model":"small","input_tokens":1214,"output_tokens":4096,"cost":9406000,"period":"2026-12","size":3712,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(12,1,1,'[{"kind":"started","at":1798689749650432,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689749650585,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689749651345,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689749651740,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":1457491001,"output_cap":4096}},{"kind":"reserved","at":1798689749651740,"model":"small","input_tokens":3490,"output_tokens":4096,"cost":11682000,"period":"2026-12","size":3426,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(11,2,1,'[{"kind":"replied","at":1798689749684290,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"W\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689749684634,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689749684634,"call":"1.1","arguments":{"order":"W"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689749684738,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(12,2,1,'[{"kind":"replied","at":1798689749750338,"model":"small","input_tokens":863,"output_tokens":6,"cost":875000,"calls":[["call_0_0","charge","{\"order\": \"I\"}","idempotent"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689749750692,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689749750692,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689749750812,"call":"1.1","effect":"idempotent"}]');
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
INSERT INTO "runkeel_keys" VALUES('default','refund','66804d12743756eb85fb3115e558e09a','ed74ff7c19f588a222062eff608e97ad332df855d0e03750f306a74b98d78c92',1,'1.1','"refund F: done"',0);
CREATE TABLE runkeel_logins (
	cookie_sha256 TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	proof TEXT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	PRIMARY KEY (cookie_sha256)
);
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
INSERT INTO "runkeel_request_forms" VALUES('7353e50c5c8c5b8bee80','{"api":"responses","head":["{\"model\":\"small\",\"store\":false,\"instructions\":\"Give your final answer as JSON alone, matching this JSON Schema:\\n{\\\"properties\\\":{\\\"results\\\":{\\\"items\\\":{\\\"type\\\":\\\"string\\\"},\\\"type\\\":\\\"array\\\"},\\\"turns\\\":{\\\"type\\\":\\\"integer\\\"},\\\"knows_oslo\\\":{\\\"type\\\":\\\"boolean\\\"}},\\\"required\\\":[\\\"results\\\",\\\"turns\\\",\\\"knows_oslo\\\"],\\\"title\\\":\\\"Seen\\\",\\\"type\\\":\\\"object\\\"}\",\"tools\":[{\"type\":\"function\",\"name\":\"look\",\"description\":\"Look up an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"mail\",\"description\":\"Write to the customer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"charge\",\"description\":\"Charge the customer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"refund\",\"description\":\"Refund an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"},\"cents\":{\"default\":1200,\"type\":\"integer\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"write_file\",\"description\":\"Write a text file in this run''s workspace, where the caller can fetch it.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"path\":{\"type\":\"string\",\"description\":\"A relative path, such as report.md.\"},\"content\":{\"type\":\"string\"},\"append\":{\"default\":false,\"type\":\"boolean\",\"description\":\"Add to the end of the file, rather than replace it.\"}},\"required\":[\"path\",\"content\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"read_file\",\"description\":\"Read a file of this run''s workspace.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"path\":{\"type\":\"string\"},\"offset\":{\"default\":0,\"minimum\":0,\"type\":\"integer\",\"description\":\"How many characters to skip.\"}},\"required\":[\"path\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"list_files\",\"description\":\"List the files of this run''s workspace, with their sizes in bytes.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{},\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"clerk\",\"description\":\"Delegate a task to the clerk agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"remember\",\"description\":\"Record facts as soon as you learn them. Give only the fields that change.\",\"parameters\":{\"type\":\"object\",\"properties\":{\"city\":{\"anyOf\":[{\"type\":\"string\"},{\"type\":\"null\"}]}},\"additionalProperties\":false},\"strict\":false},{\"type\":\"function\",\"name\":\"ask\",\"description\":\"Ask the person who made the request for something that is missing, and wait.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"question\":{\"minLength\":1,\"type\":\"string\",\"description\":\"One clear question.\"},\"schema\":{\"anyOf\":[{\"additionalProperties\":true,\"type\":\"object\"},{\"type\":\"null\"}],\"default\":null,\"description\":\"A JSON Schema that the answer must match, if free text will not do.\"}},\"required\":[\"question\"],\"type\":\"object\"},\"strict\":false}],\"input\":["],"hides_credentials":false,"author_id":"5a39dce4cfa7","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_output_tokens","asks_for_stream_usage":false}');
INSERT INTO "runkeel_request_forms" VALUES('8e838bbb3243718e6be0','{"api":"responses","head":["{\"model\":\"small\",\"store\":false,\"tools\":[{\"type\":\"function\",\"name\":\"refund\",\"description\":\"Refund an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"},\"cents\":{\"default\":1200,\"type\":\"integer\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false}],\"input\":["],"hides_credentials":false,"author_id":"5a39dce4cfa7","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_output_tokens","asks_for_stream_usage":false}');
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
INSERT INTO "runkeel_runs" VALUES(1,'default','finished','shop','10aaba8990e66078e0d350c1ee87bd98',2,'completed',NULL,NULL,'worker-db1aca8b@0022',2,11,1,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689746314753,1798689747136639,NULL,3,2933000,NULL,0,1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(2,'default','failed','shop','0c6322f938a2b50786c6e7ca65a8a874',2,'failed',NULL,NULL,'worker-db1aca8b@0022',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689747224686,1798689747304338,'max_steps',1,872000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(3,'default','turn-1','shop','46982a281f5b7daa2b3f24b8c388978b',2,'completed',NULL,NULL,'worker-db1aca8b@0022',1,4,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798689747414460,1798689747703592,NULL,2,1875000,NULL,0,0,0,NULL,NULL,1,NULL,4,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(4,'default','turn-2','shop','84ba2cb8ce09829d40d2e5b2b06bf9de',2,'waiting','question',1798776148323221,'worker-db1aca8b@0022',1,3,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798689747974564,NULL,NULL,1,1054000,NULL,0,0,0,NULL,NULL,2,NULL,NULL,'s',NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(5,'default','turn-3','shop','d391809d51f9e1e3041497d5f47a1cda',2,'waiting','session',NULL,'worker-db1aca8b@0022',1,2,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798689748508999,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,3,NULL,NULL,'s',NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(6,'default','gated','shop','88206b0e704fa680d6f53d5bbf43a1fd',2,'waiting','approval',1798776148870949,'worker-db1aca8b@0022',1,6,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689748662598,NULL,NULL,2,1830000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(7,'default','parent','shop','2a35454c4604df3151f5d57018ef0a9f',2,'waiting','children',NULL,'worker-db1aca8b@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689749029597,NULL,NULL,1,900000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(8,'default','runkeel:child_9045dea1ba869f6d7a6d4348','clerk','',2,'waiting','approval',1798776149258981,'worker-db1aca8b@0022',1,3,0,0,0,0,0,NULL,NULL,7,7,NULL,1798689749097138,NULL,NULL,1,113000,NULL,0,2,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(9,'default','delayed','shop','456aa23238855c328ca497cdf2ef5fcf',1,'waiting','not_before',1798691549453150,'worker-db1aca8b@0022',1,2,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689749453495,NULL,NULL,0,0,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(10,'default','in-model','shop','1a261b952640f35c730595b7512da04a',2,'running',NULL,1798689764563104,'worker-db1aca8b@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689749563104,NULL,NULL,1,872000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(11,'default','in-write','shop','105e8ef3ceccbe369fff360643d1b888',2,'running',NULL,1798689764567687,'worker-db1aca8b@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689749567687,NULL,NULL,1,872000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
INSERT INTO "runkeel_runs" VALUES(12,'default','in-idempotent','shop','ca32bb1d82c2453c02da1c6c33b92a27',2,'running',NULL,1798689764589523,'worker-db1aca8b@0022',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798689749589523,NULL,NULL,1,875000,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'',0,NULL,NULL,NULL,NULL);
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
CREATE TABLE runkeel_schedule_sets (
	agent TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	in_force BOOLEAN DEFAULT false NOT NULL, 
	seen_at BIGINT NOT NULL, 
	PRIMARY KEY (agent, digest)
);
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
CREATE TABLE runkeel_search_entries (
	run INTEGER NOT NULL, 
	preview TEXT NOT NULL, 
	keywords TEXT NOT NULL, 
	PRIMARY KEY (run)
);
INSERT INTO "runkeel_search_entries" VALUES(1,'"refund, order: F, write_file, path: a.md, content: caf\u00e9"',' 166559285671875 247109488245000 181839574742431 249783131598539 31965210947564 73912390445837 236252548489621 218177516753629 231321917076958 1426132829823 ');
INSERT INTO "runkeel_search_entries" VALUES(2,'"mail, order: L"',' 208893428363944 172692569260618 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(3,'"remember, city: Oslo"',' 97334278499608 117928701383472 143897560902996 ');
INSERT INTO "runkeel_search_entries" VALUES(4,'"ask, question: When?"',' 190884120793592 52858129414820 180431332048020 ');
INSERT INTO "runkeel_search_entries" VALUES(5,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(6,'"mail, order: G, refund, order: G"',' 247109488245000 172692569260618 166559285671875 90727940530250 ');
INSERT INTO "runkeel_search_entries" VALUES(7,'"clerk, task: [[\"refund\", {\"order\": \"C\"}]]"',' 278123704489795 166559285671875 280414119467335 247109488245000 48360989815624 ');
INSERT INTO "runkeel_search_entries" VALUES(8,'"[[\"refund\", {\"order\": \"C\"}]]"',' 247109488245000 166559285671875 280414119467335 ');
INSERT INTO "runkeel_search_entries" VALUES(9,'""','  ');
INSERT INTO "runkeel_search_entries" VALUES(10,'"look, order: M"',' 124521481455064 32897954715441 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(11,'"mail, order: W"',' 155194319181545 172692569260618 166559285671875 ');
INSERT INTO "runkeel_search_entries" VALUES(12,'"charge, order: I"',' 104132816114419 166559285671875 52259174793327 ');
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
CREATE TABLE runkeel_served_versions (
	agent TEXT NOT NULL, 
	version TEXT NOT NULL, 
	share FLOAT, 
	served_until BIGINT NOT NULL, 
	PRIMARY KEY (agent, version)
);
CREATE TABLE runkeel_sessions (
	tenant TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	history TEXT, 
	state TEXT, 
	shape TEXT, 
	updated_at BIGINT NOT NULL, late_effects TEXT, private_to TEXT, last_turn BIGINT DEFAULT 0 NOT NULL, agent_versions TEXT, 
	PRIMARY KEY (tenant, session_id)
);
INSERT INTO "runkeel_sessions" VALUES('default','s','[3,0,4]','{"city":"Oslo"}','3db65d90f25a5226',1798689748505795,NULL,NULL,3,'{"shop":null}');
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
CREATE TABLE runkeel_tool_names (
	name TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "runkeel_tool_names" VALUES('ask');
INSERT INTO "runkeel_tool_names" VALUES('charge');
INSERT INTO "runkeel_tool_names" VALUES('clerk');
INSERT INTO "runkeel_tool_names" VALUES('list_files');
INSERT INTO "runkeel_tool_names" VALUES('look');
INSERT INTO "runkeel_tool_names" VALUES('mail');
INSERT INTO "runkeel_tool_names" VALUES('read_file');
INSERT INTO "runkeel_tool_names" VALUES('refund');
INSERT INTO "runkeel_tool_names" VALUES('remember');
INSERT INTO "runkeel_tool_names" VALUES('write_file');
CREATE TABLE runkeel_tool_places (
	id TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	held_until BIGINT, 
	started_at BIGINT, 
	PRIMARY KEY (id)
);
CREATE TABLE runkeel_upload_uses (
	run BIGINT NOT NULL, 
	url TEXT NOT NULL, 
	PRIMARY KEY (run, url)
);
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
INSERT INTO "runkeel_waits" VALUES('approval_22ef644135b66fc10217e759',1,'default','finished','shop','1.1','approval','refund','8f65b979acf744be','{"approvers":["lead"],"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","defaults":["/cents"]}',1798689746533912,1798776146533750,'approve','{"kind":"settled","at":1798689746805089,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"36c07a9d-40d3-419a-8f9a-d6be193cdd3a"}');
INSERT INTO "runkeel_waits" VALUES('question_5a1763f1a87af25c02790f19',4,'default','turn-2','shop','1.1','question','ask',NULL,'{"question":"When?","schema":null}',1798689748323558,1798776148323221,NULL,NULL);
INSERT INTO "runkeel_waits" VALUES('approval_fe46a877c3ef40df64b1d915',6,'default','gated','shop','2.1','approval','refund','8f65b979acf744be','{"approvers":["lead"],"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","defaults":["/cents"]}',1798689748871049,1798776148870949,NULL,NULL);
INSERT INTO "runkeel_waits" VALUES('approval_0c3420dd83ab134f357c2a39',8,'default','parent','clerk','1.1','approval','refund','8f65b979acf744be','{"approvers":["lead"],"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","defaults":["/cents"]}',1798689749259069,1798776149258981,NULL,NULL);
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
INSERT INTO "sqlite_sequence" VALUES('runkeel_runs',12);
INSERT INTO "sqlite_sequence" VALUES('runkeel_outbox',8);
COMMIT;
