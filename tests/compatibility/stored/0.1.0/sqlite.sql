-- {"effects": [["refund", "F"], ["mail", "L"], ["mail", "G"], ["mail", "W"], ["charge", "I", "ecf99f626c520629d4efda4bcdc3d0ad"]], "cost_usd": "0.002933", "question_id": "question_5a1763f1a87af25c02790f19", "approvals": {"gated": "approval_fe46a877c3ef40df64b1d915", "parent": "approval_0c3420dd83ab134f357c2a39"}, "at": 1798211558687006}
BEGIN TRANSACTION;
CREATE TABLE runkeel_agents (
	name TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	priced BOOLEAN NOT NULL, 
	registered_at BIGINT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "runkeel_agents" VALUES('clerk','d4afb57e9d5819b7',1,1798211557963480);
INSERT INTO "runkeel_agents" VALUES('shop','f37b265abbe703b1',1,1798211557970551);
CREATE TABLE runkeel_budgets (
	period TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	cap BIGINT NOT NULL, 
	spent BIGINT DEFAULT 0 NOT NULL, 
	reserved BIGINT DEFAULT 0 NOT NULL, 
	warned_cap BIGINT, 
	PRIMARY KEY (period, tenant)
);
INSERT INTO "runkeel_budgets" VALUES('2026-12','default',100000000000,12196000,9406000,NULL);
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
	estimated BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (at, run)
);
INSERT INTO "runkeel_charges" VALUES(1798211558073666,1,'default','shop','small',1,879,0,6,891000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558193086,1,'default','shop','small',1,946,0,13,972000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558217243,1,'default','shop','small',1,1024,0,23,1070000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558269123,2,'default','shop','small',1,862,0,5,872000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558353825,3,'default','shop','small',1,864,0,7,878000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558365921,3,'default','shop','small',1,963,0,17,997000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558438926,4,'default','shop','small',1,1040,0,7,1054000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558496569,6,'default','shop','small',1,871,0,5,881000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558510791,6,'default','shop','small',1,937,0,6,949000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558546807,7,'default','shop','small',1,874,0,13,900000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558572853,8,'default','clerk','small',1,101,0,6,113000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558634967,10,'default','shop','small',1,862,0,5,872000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558647947,11,'default','shop','small',1,862,0,5,872000,0);
INSERT INTO "runkeel_charges" VALUES(1798211558658947,12,'default','shop','small',1,863,0,6,875000,0);
CREATE TABLE runkeel_dead_letters (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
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
);
CREATE TABLE runkeel_erasing (
	erasure BIGINT NOT NULL, 
	run BIGINT NOT NULL, 
	PRIMARY KEY (erasure, run)
);
CREATE TABLE runkeel_erasures (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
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
INSERT INTO "runkeel_journal" VALUES(1,0,0,'[{"kind":"requested","at":1798211557983842,"request":{"tenant":"default","command_id":"3f85c75b-392a-4555-87b3-86ccb9c70e44","run_id":"finished","agent":"shop","input":[["refund",{"order":"F"}],["write_file",{"path":"a.md","content":"caf\u00e9"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(1,1,1,'[{"kind":"resumed","at":1798211558024499,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"started","at":1798211558024644,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558024842,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558025876,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558026577,"model":"small","input_tokens":3554,"output_tokens":4096,"cost":11746000,"period":"2026-12","size":3490,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,2,1,'[{"kind":"replied","at":1798211558073666,"model":"small","input_tokens":879,"output_tokens":6,"cost":891000,"calls":[["call_0_0","refund","{\"order\": \"F\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558078177,"call":"1.1","arguments":{"order":"F","cents":1200},"fingerprint":"8f65b979acf744be","key":"66804d12743756eb85fb3115e558e09a","gated":true},{"kind":"asked","at":1798211558078230,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","topic":"approval","details":{"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","approvers":["lead"]},"expires_at":1798297958078105},{"kind":"parked","at":1798211558078537,"reason":"approval","until":1798297958078105}]');
INSERT INTO "runkeel_journal" VALUES(1,3,2,'[{"kind":"resumed","at":1798211558149210,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"settled","at":1798211558152626,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"2b6caac4-fafb-46a2-9941-4af483bdbdf7"}]');
INSERT INTO "runkeel_journal" VALUES(1,4,2,'[{"kind":"began","at":1798211558163866,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(1,5,2,'[{"kind":"resulted","at":1798211558172741,"call":"1.1","outcome":"done","content":"refund F: done","seconds":0.0001}]');
INSERT INTO "runkeel_journal" VALUES(1,6,2,'[{"kind":"reserved","at":1798211558184586,"model":"small","input_tokens":1212,"output_tokens":4096,"cost":9404000,"period":"2026-12","size":3759,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,7,2,'[{"kind":"replied","at":1798211558193086,"model":"small","input_tokens":946,"output_tokens":13,"cost":972000,"calls":[["call_1_0","write_file","{\"path\": \"a.md\", \"content\": \"caf\\u00e9\"}","transactional"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"vetted","at":1798211558193507,"call":"2.1","arguments":{"path":"a.md","content":"caf\u00e9","append":false},"fingerprint":"b07b7ff6530df35b"},{"kind":"began","at":1798211558193585,"call":"2.1","effect":"transactional"}]');
INSERT INTO "runkeel_journal" VALUES(1,8,2,'[{"kind":"resulted","at":1798211558206397,"call":"2.1","outcome":"done","content":"a.md now has 5 bytes.","seconds":0.0066}]');
INSERT INTO "runkeel_journal" VALUES(1,9,2,'[{"kind":"reserved","at":1798211558210293,"model":"small","input_tokens":1321,"output_tokens":4096,"cost":9513000,"period":"2026-12","size":4070,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(1,10,2,'[{"kind":"replied","at":1798211558217243,"model":"small","input_tokens":1024,"output_tokens":23,"cost":1070000,"text":"{\"results\": [\"refund F: done\", \"a.md now has 5 bytes.\"], \"turns\": 1, \"knows_oslo\": false}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_2_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798211558217456,"stage":"output","verdict":"pass","output":{"results":["refund F: done","a.md now has 5 bytes."],"turns":1,"knows_oslo":false}},{"kind":"finished","at":1798211558217506,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(2,0,0,'[{"kind":"requested","at":1798211558251985,"request":{"tenant":"default","command_id":"282d5e50-26e5-4fbb-865a-59c3f4f252e0","run_id":"failed","agent":"shop","input":[["mail",{"order":"L"}]],"limits":{"max_steps":1}}}]');
INSERT INTO "runkeel_journal" VALUES(2,1,1,'[{"kind":"started","at":1798211558256628,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558256774,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558258667,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558258993,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(2,2,1,'[{"kind":"replied","at":1798211558269123,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"L\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558269446,"call":"1.1","arguments":{"order":"L"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211558269529,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(2,3,1,'[{"kind":"resulted","at":1798211558276568,"call":"1.1","outcome":"done","content":"mail L: done","seconds":0.0}]');
INSERT INTO "runkeel_journal" VALUES(2,4,1,'[{"kind":"stopped","at":1798211558280831,"code":"max_steps","message":"the run used its 1 steps"},{"kind":"finished","at":1798211558280890,"status":"failed"}]');
INSERT INTO "runkeel_journal" VALUES(3,0,0,'[{"kind":"requested","at":1798211558317953,"request":{"tenant":"default","command_id":"c26a368e-8b68-4937-8f67-3e133fc5c2de","run_id":"turn-1","agent":"shop","input":[["remember",{"city":"Oslo"}]],"session_id":"s"}}]');
INSERT INTO "runkeel_journal" VALUES(3,1,1,'[{"kind":"resumed","at":1798211558337093,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"started","at":1798211558341232,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558341399,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558341910,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558342212,"model":"small","input_tokens":3494,"output_tokens":4096,"cost":11686000,"period":"2026-12","size":3430,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(3,2,1,'[{"kind":"replied","at":1798211558353825,"model":"small","input_tokens":864,"output_tokens":7,"cost":878000,"calls":[["call_0_0","remember","{\"city\": \"Oslo\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798211558354147,"call":"1.1","outcome":"done","content":"Recorded: city.","state":{"city":"Oslo"}},{"kind":"reserved","at":1798211558354486,"model":"small","input_tokens":1324,"output_tokens":4096,"cost":9516000,"period":"2026-12","size":3705,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(3,3,1,'[{"kind":"replied","at":1798211558365921,"model":"small","input_tokens":963,"output_tokens":17,"cost":997000,"text":"{\"results\": [\"Recorded: city.\"], \"turns\": 1, \"knows_oslo\": true}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_1_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798211558366118,"stage":"output","verdict":"pass","output":{"results":["Recorded: city."],"turns":1,"knows_oslo":true}},{"kind":"finished","at":1798211558366167,"status":"completed"}]');
INSERT INTO "runkeel_journal" VALUES(4,0,0,'[{"kind":"requested","at":1798211558410332,"request":{"tenant":"default","command_id":"cc40909f-dc72-48dc-8410-30b5e3dd933b","run_id":"turn-2","agent":"shop","input":[["ask",{"question":"When?"}]],"session_id":"s"}}]');
INSERT INTO "runkeel_journal" VALUES(4,1,1,'[{"kind":"resumed","at":1798211558425264,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"started","at":1798211558430839,"definition":"f37b265abbe703b1","history":[[3,4]],"state":{"city":"Oslo"},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558431311,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558431764,"model":"small","input_tokens":4197,"output_tokens":4096,"cost":12389000,"period":"2026-12","size":4012,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(4,2,1,'[{"kind":"replied","at":1798211558438926,"model":"small","input_tokens":1040,"output_tokens":7,"cost":1054000,"calls":[["call_2_0","ask","{\"question\": \"When?\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_2_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_2_1"}]}},{"kind":"asked","at":1798211558439121,"call":"1.1","wait":"question_5a1763f1a87af25c02790f19","topic":"question","details":{"question":"When?","schema":null},"expires_at":1798297958438926},{"kind":"parked","at":1798211558439283,"reason":"question","until":1798297958438926}]');
INSERT INTO "runkeel_journal" VALUES(5,0,0,'[{"kind":"requested","at":1798211558461670,"request":{"tenant":"default","command_id":"e7a231a3-6e51-4b9f-85a5-74a752abff76","run_id":"turn-3","agent":"shop","input":[],"session_id":"s"},"awaits_turn":true}]');
INSERT INTO "runkeel_journal" VALUES(5,1,1,'[{"kind":"resumed","at":1798211558472866,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"parked","at":1798211558472929,"reason":"session"}]');
INSERT INTO "runkeel_journal" VALUES(6,0,0,'[{"kind":"requested","at":1798211558484462,"request":{"tenant":"default","command_id":"a4bdcc1a-71af-47c0-9dba-1b8ab2a18144","run_id":"gated","agent":"shop","input":[["mail",{"order":"G"}],["refund",{"order":"G"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(6,1,1,'[{"kind":"started","at":1798211558487075,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558487184,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558488604,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558488961,"model":"small","input_tokens":3522,"output_tokens":4096,"cost":11714000,"period":"2026-12","size":3458,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(6,2,1,'[{"kind":"replied","at":1798211558496569,"model":"small","input_tokens":871,"output_tokens":5,"cost":881000,"calls":[["call_0_0","mail","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558496832,"call":"1.1","arguments":{"order":"G"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211558496890,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(6,3,1,'[{"kind":"resulted","at":1798211558501778,"call":"1.1","outcome":"done","content":"mail G: done","seconds":0.0}]');
INSERT INTO "runkeel_journal" VALUES(6,4,1,'[{"kind":"reserved","at":1798211558505632,"model":"small","input_tokens":1200,"output_tokens":4096,"cost":9392000,"period":"2026-12","size":3723,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(6,5,1,'[{"kind":"replied","at":1798211558510791,"model":"small","input_tokens":937,"output_tokens":6,"cost":949000,"calls":[["call_1_0","refund","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"vetted","at":1798211558513073,"call":"2.1","arguments":{"order":"G","cents":1200},"fingerprint":"8f65b979acf744be","key":"aa61870c76b8f6f57889888fbf24c006","gated":true},{"kind":"asked","at":1798211558513091,"call":"2.1","wait":"approval_fe46a877c3ef40df64b1d915","topic":"approval","details":{"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","approvers":["lead"]},"expires_at":1798297958513014},{"kind":"parked","at":1798211558513266,"reason":"approval","until":1798297958513014}]');
INSERT INTO "runkeel_journal" VALUES(7,0,0,'[{"kind":"requested","at":1798211558535156,"request":{"tenant":"default","command_id":"b7a9b7af-78fe-43fb-b0aa-08647f90b7d2","run_id":"parent","agent":"shop","input":[["clerk",{"task":"[[\"refund\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(7,1,1,'[{"kind":"started","at":1798211558538576,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558538694,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558540135,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558540334,"model":"small","input_tokens":3533,"output_tokens":4096,"cost":11725000,"period":"2026-12","size":3469,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(7,2,1,'[{"kind":"replied","at":1798211558546807,"model":"small","input_tokens":874,"output_tokens":13,"cost":900000,"calls":[["call_0_0","clerk","{\"task\": \"[[\\\"refund\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"spawned","at":1798211558547117,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_depth":2,"max_cost_usd":"0.4991"}}},{"kind":"parked","at":1798211558547282,"reason":"children"}]');
INSERT INTO "runkeel_journal" VALUES(8,0,0,'[{"kind":"requested","at":1798211558547117,"request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_depth":2,"max_cost_usd":"0.4991"}},"parent":{"root":7,"root_run_id":"parent","id":7,"run_id":"parent","call":"1.1"}}]');
INSERT INTO "runkeel_journal" VALUES(8,1,1,'[{"kind":"resumed","at":1798211558562956,"reason":"claim","worker":"worker-d1bccc35"},{"kind":"started","at":1798211558563049,"definition":"d4afb57e9d5819b7"},{"kind":"reserved","at":1798211558563295,"model":"small","input_tokens":441,"output_tokens":4096,"cost":8633000,"period":"2026-12","size":377,"shape":2932881165}]');
INSERT INTO "runkeel_journal" VALUES(8,2,1,'[{"kind":"replied","at":1798211558572853,"model":"small","input_tokens":101,"output_tokens":6,"cost":113000,"calls":[["call_0_0","refund","{\"order\": \"C\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558575796,"call":"1.1","arguments":{"order":"C","cents":1200},"fingerprint":"8f65b979acf744be","key":"c2e8c0cc2e73b9bd1ba9ef1979e73169","gated":true},{"kind":"asked","at":1798211558575821,"call":"1.1","wait":"approval_0c3420dd83ab134f357c2a39","topic":"approval","details":{"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","approvers":["lead"]},"expires_at":1798297958575738},{"kind":"parked","at":1798211558576081,"reason":"approval","until":1798297958575738}]');
INSERT INTO "runkeel_journal" VALUES(9,0,0,'[{"kind":"requested","at":1798211558600083,"request":{"tenant":"default","command_id":"773b310b-5f48-4fdb-8876-cd996bb7013b","run_id":"delayed","agent":"shop","input":[],"not_before":1798213358599645}}]');
INSERT INTO "runkeel_journal" VALUES(9,1,1,'[{"kind":"parked","at":1798211558603629,"reason":"not_before","until":1798213358599645}]');
INSERT INTO "runkeel_journal" VALUES(10,0,0,'[{"kind":"requested","at":1798211558616659,"request":{"tenant":"default","command_id":"3a2c9bb2-971b-4641-9a87-527d9255a36d","run_id":"in-model","agent":"shop","input":[["look",{"order":"M"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(11,0,0,'[{"kind":"requested","at":1798211558620880,"request":{"tenant":"default","command_id":"0a1a3d5a-a765-4d8e-a76e-bb3a3dada2e4","run_id":"in-write","agent":"shop","input":[["mail",{"order":"W"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(10,1,1,'[{"kind":"started","at":1798211558620146,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558620280,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558621652,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558621934,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(12,0,0,'[{"kind":"requested","at":1798211558626303,"request":{"tenant":"default","command_id":"8de07bc4-2b98-4bdc-8869-bec706aa511c","run_id":"in-idempotent","agent":"shop","input":[["charge",{"order":"I"}]]}}]');
INSERT INTO "runkeel_journal" VALUES(11,1,1,'[{"kind":"started","at":1798211558625569,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558625721,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558626713,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558626969,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(10,2,1,'[{"kind":"replied","at":1798211558634967,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","look","{\"order\": \"M\"}","read"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798211558635891,"call":"1.1","outcome":"done","content":"{\"order\": \"M\", \"cents\": 1200}","seconds":0.0005},{"kind":"reserved","at":1798211558636205,"model":"small","input_tokens":1214,"output_tokens":4096,"cost":9406000,"period":"2026-12","size":3712,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(12,1,1,'[{"kind":"started","at":1798211558639822,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558639950,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558640407,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558640657,"model":"small","input_tokens":3490,"output_tokens":4096,"cost":11682000,"period":"2026-12","size":3426,"shape":1142534722}]');
INSERT INTO "runkeel_journal" VALUES(11,2,1,'[{"kind":"replied","at":1798211558647947,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"W\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558648232,"call":"1.1","arguments":{"order":"W"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211558648314,"call":"1.1","effect":"write"}]');
INSERT INTO "runkeel_journal" VALUES(12,2,1,'[{"kind":"replied","at":1798211558658947,"model":"small","input_tokens":863,"output_tokens":6,"cost":875000,"calls":[["call_0_0","charge","{\"order\": \"I\"}","idempotent"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211558659266,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798211558659349,"call":"1.1","effect":"idempotent"}]');
CREATE TABLE runkeel_keys (
	tenant TEXT NOT NULL, 
	tool TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	arguments_hash TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	call TEXT NOT NULL, 
	result TEXT, 
	PRIMARY KEY (tenant, tool, "key")
);
INSERT INTO "runkeel_keys" VALUES('default','refund','66804d12743756eb85fb3115e558e09a','ed74ff7c19f588a222062eff608e97ad332df855d0e03750f306a74b98d78c92',1,'1.1','"refund F: done"');
CREATE TABLE runkeel_messages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	topic TEXT NOT NULL, 
	"key" TEXT, 
	body BLOB NOT NULL, 
	due_at BIGINT NOT NULL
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
);
INSERT INTO "runkeel_runs" VALUES(1,'default','finished','shop','10aaba8990e66078e0d350c1ee87bd98',1,'completed',NULL,NULL,'worker-d1bccc35',2,11,1,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211557983842,1798211558217506,NULL,3,2933000);
INSERT INTO "runkeel_runs" VALUES(2,'default','failed','shop','0c6322f938a2b50786c6e7ca65a8a874',1,'failed',NULL,NULL,'worker-d1bccc35',1,5,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558251985,1798211558280890,'max_steps',1,872000);
INSERT INTO "runkeel_runs" VALUES(3,'default','turn-1','shop','46982a281f5b7daa2b3f24b8c388978b',1,'completed',NULL,NULL,'worker-d1bccc35',1,4,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798211558317953,1798211558366167,NULL,2,1875000);
INSERT INTO "runkeel_runs" VALUES(4,'default','turn-2','shop','84ba2cb8ce09829d40d2e5b2b06bf9de',1,'waiting','question',1798297958438926,'worker-d1bccc35',1,3,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798211558410332,NULL,NULL,1,1054000);
INSERT INTO "runkeel_runs" VALUES(5,'default','turn-3','shop','d391809d51f9e1e3041497d5f47a1cda',1,'waiting','session',NULL,'worker-d1bccc35',1,2,0,0,0,0,0,'s',NULL,NULL,NULL,NULL,1798211558461670,NULL,NULL,0,0);
INSERT INTO "runkeel_runs" VALUES(6,'default','gated','shop','88206b0e704fa680d6f53d5bbf43a1fd',1,'waiting','approval',1798297958513014,'worker-d1bccc35',1,6,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558484462,NULL,NULL,2,1830000);
INSERT INTO "runkeel_runs" VALUES(7,'default','parent','shop','2a35454c4604df3151f5d57018ef0a9f',1,'waiting','children',NULL,'worker-d1bccc35',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558535156,NULL,NULL,1,900000);
INSERT INTO "runkeel_runs" VALUES(8,'default','runkeel:child_9045dea1ba869f6d7a6d4348','clerk','',1,'waiting','approval',1798297958575738,'worker-d1bccc35',1,3,0,0,0,0,0,NULL,NULL,7,7,NULL,1798211558547117,NULL,NULL,1,113000);
INSERT INTO "runkeel_runs" VALUES(9,'default','delayed','shop','c3d5a6e13b52d18f36d6cc112788204c',1,'waiting','not_before',1798213358599645,'worker-d1bccc35',1,2,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558600083,NULL,NULL,0,0);
INSERT INTO "runkeel_runs" VALUES(10,'default','in-model','shop','1a261b952640f35c730595b7512da04a',1,'running',NULL,1798211573616659,'worker-d1bccc35',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558616659,NULL,NULL,1,872000);
INSERT INTO "runkeel_runs" VALUES(11,'default','in-write','shop','105e8ef3ceccbe369fff360643d1b888',1,'running',NULL,1798211573620880,'worker-d1bccc35',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558620880,NULL,NULL,1,872000);
INSERT INTO "runkeel_runs" VALUES(12,'default','in-idempotent','shop','ca32bb1d82c2453c02da1c6c33b92a27',1,'running',NULL,1798211573626303,'worker-d1bccc35',1,3,0,0,0,0,0,NULL,NULL,NULL,NULL,NULL,1798211558626303,NULL,NULL,1,875000);
CREATE TABLE runkeel_sessions (
	tenant TEXT NOT NULL, 
	session_id TEXT NOT NULL, 
	history TEXT, 
	state TEXT, 
	shape TEXT, 
	updated_at BIGINT NOT NULL, 
	PRIMARY KEY (tenant, session_id)
);
INSERT INTO "runkeel_sessions" VALUES('default','s','[[3,4]]','{"city":"Oslo"}','3db65d90f25a5226',1798211558460799);
CREATE TABLE runkeel_signals (
	run BIGINT NOT NULL, 
	number INTEGER NOT NULL, 
	page TEXT NOT NULL, 
	PRIMARY KEY (run, number)
);
CREATE TABLE runkeel_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT runkeel_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "runkeel_version" VALUES('0001');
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
INSERT INTO "runkeel_waits" VALUES('approval_22ef644135b66fc10217e759',1,'default','finished','shop','1.1','approval','refund','8f65b979acf744be','{"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","approvers":["lead"]}',1798211558078230,1798297958078105,'approve','{"kind":"settled","at":1798211558152626,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"2b6caac4-fafb-46a2-9941-4af483bdbdf7"}');
INSERT INTO "runkeel_waits" VALUES('question_5a1763f1a87af25c02790f19',4,'default','turn-2','shop','1.1','question','ask',NULL,'{"question":"When?","schema":null}',1798211558439121,1798297958438926,NULL,NULL);
INSERT INTO "runkeel_waits" VALUES('approval_fe46a877c3ef40df64b1d915',6,'default','gated','shop','2.1','approval','refund','8f65b979acf744be','{"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","approvers":["lead"]}',1798211558513091,1798297958513014,NULL,NULL);
INSERT INTO "runkeel_waits" VALUES('approval_0c3420dd83ab134f357c2a39',8,'default','parent','clerk','1.1','approval','refund','8f65b979acf744be','{"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","approvers":["lead"]}',1798211558575821,1798297958575738,NULL,NULL);
CREATE UNIQUE INDEX runkeel_dead_letters_delivery ON runkeel_dead_letters (delivery);
CREATE UNIQUE INDEX runkeel_erasures_identity ON runkeel_erasures (identity);
CREATE INDEX runkeel_erasures_open ON runkeel_erasures (id) WHERE finished_at IS NULL;
CREATE INDEX runkeel_keys_run ON runkeel_keys (run);
CREATE INDEX runkeel_messages_topic ON runkeel_messages (topic, due_at);
CREATE INDEX runkeel_runs_cancelled ON runkeel_runs (owner) WHERE cancelled AND finished_at IS NULL;
CREATE INDEX runkeel_runs_finished ON runkeel_runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX runkeel_runs_kept ON runkeel_runs (finished_at) WHERE finished_at IS NOT NULL AND NOT erased;
CREATE UNIQUE INDEX runkeel_runs_name ON runkeel_runs (run_id, tenant);
CREATE INDEX runkeel_runs_queue ON runkeel_runs (tenant, agent, id) WHERE status = 'queued';
CREATE INDEX runkeel_runs_root ON runkeel_runs (root) WHERE root IS NOT NULL;
CREATE INDEX runkeel_runs_session ON runkeel_runs (session_id, tenant, id) WHERE session_id IS NOT NULL;
CREATE INDEX runkeel_runs_subject ON runkeel_runs (data_subject) WHERE data_subject IS NOT NULL;
CREATE INDEX runkeel_runs_timers ON runkeel_runs (status, wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX runkeel_runs_waiting ON runkeel_runs (waiting_on, agent) WHERE waiting_on IS NOT NULL;
CREATE INDEX runkeel_waits_open ON runkeel_waits (asked_at, agent, topic) WHERE verdict IS NULL;
CREATE INDEX runkeel_waits_run ON runkeel_waits (run);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runkeel_runs',12);
INSERT INTO "sqlite_sequence" VALUES('runkeel_outbox',8);
COMMIT;
