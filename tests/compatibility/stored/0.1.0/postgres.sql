-- {"effects": [["refund", "F"], ["mail", "L"], ["mail", "G"], ["mail", "W"], ["charge", "I", "ecf99f626c520629d4efda4bcdc3d0ad"]], "cost_usd": "0.002933", "question_id": "question_5a1763f1a87af25c02790f19", "approvals": {"gated": "approval_fe46a877c3ef40df64b1d915", "parent": "approval_0c3420dd83ab134f357c2a39"}, "at": 1798211559572281}
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.runkeel_agents (
    name text NOT NULL,
    definition text NOT NULL,
    priced boolean NOT NULL,
    registered_at bigint NOT NULL
);
CREATE TABLE public.runkeel_budgets (
    period text NOT NULL,
    tenant text NOT NULL,
    cap bigint NOT NULL,
    spent bigint DEFAULT 0 NOT NULL,
    reserved bigint DEFAULT 0 NOT NULL,
    warned_cap bigint
);
CREATE TABLE public.runkeel_charges (
    at bigint NOT NULL,
    run bigint NOT NULL,
    tenant text NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    steps integer DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    cached_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    cost bigint,
    estimated boolean DEFAULT false NOT NULL
);
CREATE TABLE public.runkeel_dead_letters (
    id bigint NOT NULL,
    delivery text NOT NULL,
    at bigint NOT NULL,
    command text NOT NULL,
    tenant text NOT NULL,
    run_id text,
    session_id text,
    data_subject text,
    code text NOT NULL,
    message text NOT NULL,
    size integer NOT NULL,
    body bytea NOT NULL
);
CREATE SEQUENCE public.runkeel_dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_dead_letters_id_seq OWNED BY public.runkeel_dead_letters.id;
CREATE TABLE public.runkeel_erasing (
    erasure bigint NOT NULL,
    run bigint NOT NULL
);
CREATE TABLE public.runkeel_erasures (
    id bigint NOT NULL,
    identity text NOT NULL,
    by text,
    echo text,
    counts text NOT NULL,
    asked_at bigint NOT NULL,
    finished_at bigint
);
CREATE SEQUENCE public.runkeel_erasures_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_erasures_id_seq OWNED BY public.runkeel_erasures.id;
CREATE TABLE public.runkeel_facts (
    name text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.runkeel_files (
    run bigint NOT NULL,
    path text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.runkeel_journal (
    run bigint NOT NULL,
    "position" integer NOT NULL,
    epoch integer NOT NULL,
    page text NOT NULL
);
CREATE TABLE public.runkeel_keys (
    tenant text NOT NULL,
    tool text NOT NULL,
    key text NOT NULL,
    arguments_hash text NOT NULL,
    run bigint NOT NULL,
    call text NOT NULL,
    result text
);
CREATE TABLE public.runkeel_messages (
    id bigint NOT NULL,
    topic text NOT NULL,
    key text,
    body bytea NOT NULL,
    due_at bigint NOT NULL
);
CREATE SEQUENCE public.runkeel_messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_messages_id_seq OWNED BY public.runkeel_messages.id;
CREATE TABLE public.runkeel_outbox (
    id bigint NOT NULL,
    name text NOT NULL,
    key text NOT NULL,
    reply_to text,
    body text NOT NULL,
    created_at bigint NOT NULL,
    due_at bigint DEFAULT 0 NOT NULL
);
CREATE SEQUENCE public.runkeel_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_outbox_id_seq OWNED BY public.runkeel_outbox.id;
CREATE TABLE public.runkeel_runs (
    id bigint NOT NULL,
    tenant text NOT NULL,
    run_id text NOT NULL,
    agent text NOT NULL,
    request_hash text NOT NULL,
    version integer NOT NULL,
    status text NOT NULL,
    waiting_on text,
    wake_at bigint,
    owner text,
    epoch integer DEFAULT 0 NOT NULL,
    "position" integer DEFAULT 0 NOT NULL,
    signals integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    alone boolean DEFAULT false NOT NULL,
    cancelled boolean DEFAULT false NOT NULL,
    erased boolean DEFAULT false NOT NULL,
    session_id text,
    data_subject text,
    parent bigint,
    root bigint,
    retried_as text,
    created_at bigint NOT NULL,
    finished_at bigint,
    code text,
    steps integer DEFAULT 0 NOT NULL,
    cost bigint
);
CREATE SEQUENCE public.runkeel_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_runs_id_seq OWNED BY public.runkeel_runs.id;
CREATE TABLE public.runkeel_sessions (
    tenant text NOT NULL,
    session_id text NOT NULL,
    history text,
    state text,
    shape text,
    updated_at bigint NOT NULL
);
CREATE TABLE public.runkeel_signals (
    run bigint NOT NULL,
    number integer NOT NULL,
    page text NOT NULL
);
CREATE TABLE public.runkeel_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.runkeel_waits (
    id text NOT NULL,
    run bigint NOT NULL,
    tenant text NOT NULL,
    run_id text NOT NULL,
    agent text NOT NULL,
    call text NOT NULL,
    topic text NOT NULL,
    tool text NOT NULL,
    fingerprint text,
    details text NOT NULL,
    asked_at bigint NOT NULL,
    expires_at bigint,
    verdict text,
    settled text
);
ALTER TABLE ONLY public.runkeel_dead_letters ALTER COLUMN id SET DEFAULT nextval('public.runkeel_dead_letters_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_erasures ALTER COLUMN id SET DEFAULT nextval('public.runkeel_erasures_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_messages ALTER COLUMN id SET DEFAULT nextval('public.runkeel_messages_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_outbox ALTER COLUMN id SET DEFAULT nextval('public.runkeel_outbox_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_runs ALTER COLUMN id SET DEFAULT nextval('public.runkeel_runs_id_seq'::regclass);
INSERT INTO public.runkeel_agents VALUES ('clerk', 'd4afb57e9d5819b7', true, 1798211558920319);
INSERT INTO public.runkeel_agents VALUES ('shop', 'f37b265abbe703b1', true, 1798211558929496);
INSERT INTO public.runkeel_budgets VALUES ('2026-12', 'default', 100000000000, 12196000, 9406000, NULL);
INSERT INTO public.runkeel_charges VALUES (1798211559019206, 1, 'default', 'shop', 'small', 1, 879, 0, 6, 891000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559133104, 1, 'default', 'shop', 'small', 1, 946, 0, 13, 972000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559157186, 1, 'default', 'shop', 'small', 1, 1024, 0, 23, 1070000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559198763, 2, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559246674, 3, 'default', 'shop', 'small', 1, 864, 0, 7, 878000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559255550, 3, 'default', 'shop', 'small', 1, 963, 0, 17, 997000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559308398, 4, 'default', 'shop', 'small', 1, 1040, 0, 7, 1054000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559354944, 6, 'default', 'shop', 'small', 1, 871, 0, 5, 881000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559365552, 6, 'default', 'shop', 'small', 1, 937, 0, 6, 949000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559394583, 7, 'default', 'shop', 'small', 1, 874, 0, 13, 900000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559414019, 8, 'default', 'clerk', 'small', 1, 101, 0, 6, 113000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559454616, 10, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559460968, 11, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false);
INSERT INTO public.runkeel_charges VALUES (1798211559469753, 12, 'default', 'shop', 'small', 1, 863, 0, 6, 875000, false);
INSERT INTO public.runkeel_facts VALUES ('oldest_reader', '0001');
INSERT INTO public.runkeel_facts VALUES ('namespace', 'runkeel');
INSERT INTO public.runkeel_files VALUES (1, 'a.md', '\x636166c3a9');
INSERT INTO public.runkeel_journal VALUES (1, 0, 0, '[{"kind":"requested","at":1798211558941387,"request":{"tenant":"default","command_id":"ecb79daa-bf50-4864-9c9a-4ea4eb7be889","run_id":"finished","agent":"shop","input":[["refund",{"order":"F"}],["write_file",{"path":"a.md","content":"caf\u00e9"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (1, 1, 1, '[{"kind":"resumed","at":1798211558992718,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"started","at":1798211558992771,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211558992898,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211558993598,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211558994129,"model":"small","input_tokens":3554,"output_tokens":4096,"cost":11746000,"period":"2026-12","size":3490,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 2, 1, '[{"kind":"replied","at":1798211559019206,"model":"small","input_tokens":879,"output_tokens":6,"cost":891000,"calls":[["call_0_0","refund","{\"order\": \"F\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559023651,"call":"1.1","arguments":{"order":"F","cents":1200},"fingerprint":"8f65b979acf744be","key":"66804d12743756eb85fb3115e558e09a","gated":true},{"kind":"asked","at":1798211559023678,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","topic":"approval","details":{"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","approvers":["lead"]},"expires_at":1798297959023587},{"kind":"parked","at":1798211559023942,"reason":"approval","until":1798297959023587}]');
INSERT INTO public.runkeel_journal VALUES (1, 3, 2, '[{"kind":"resumed","at":1798211559083332,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"settled","at":1798211559087555,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"6ed03bff-f0d3-4f6c-8194-36e3bd7bfc83"}]');
INSERT INTO public.runkeel_journal VALUES (1, 4, 2, '[{"kind":"began","at":1798211559106701,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (1, 5, 2, '[{"kind":"resulted","at":1798211559115437,"call":"1.1","outcome":"done","content":"refund F: done","seconds":0.0}]');
INSERT INTO public.runkeel_journal VALUES (1, 6, 2, '[{"kind":"reserved","at":1798211559125439,"model":"small","input_tokens":1212,"output_tokens":4096,"cost":9404000,"period":"2026-12","size":3759,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 7, 2, '[{"kind":"replied","at":1798211559133104,"model":"small","input_tokens":946,"output_tokens":13,"cost":972000,"calls":[["call_1_0","write_file","{\"path\": \"a.md\", \"content\": \"caf\\u00e9\"}","transactional"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"vetted","at":1798211559133462,"call":"2.1","arguments":{"path":"a.md","content":"caf\u00e9","append":false},"fingerprint":"b07b7ff6530df35b"},{"kind":"began","at":1798211559133554,"call":"2.1","effect":"transactional"}]');
INSERT INTO public.runkeel_journal VALUES (1, 8, 2, '[{"kind":"resulted","at":1798211559147120,"call":"2.1","outcome":"done","content":"a.md now has 5 bytes.","seconds":0.0063}]');
INSERT INTO public.runkeel_journal VALUES (1, 9, 2, '[{"kind":"reserved","at":1798211559150256,"model":"small","input_tokens":1321,"output_tokens":4096,"cost":9513000,"period":"2026-12","size":4070,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 10, 2, '[{"kind":"replied","at":1798211559157186,"model":"small","input_tokens":1024,"output_tokens":23,"cost":1070000,"text":"{\"results\": [\"refund F: done\", \"a.md now has 5 bytes.\"], \"turns\": 1, \"knows_oslo\": false}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_2_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798211559157395,"stage":"output","verdict":"pass","output":{"results":["refund F: done","a.md now has 5 bytes."],"turns":1,"knows_oslo":false}},{"kind":"finished","at":1798211559157449,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (2, 0, 0, '[{"kind":"requested","at":1798211559182780,"request":{"tenant":"default","command_id":"00a1f95f-82f2-4876-a630-aa945d2b84fc","run_id":"failed","agent":"shop","input":[["mail",{"order":"L"}]],"limits":{"max_steps":1}}}]');
INSERT INTO public.runkeel_journal VALUES (2, 1, 1, '[{"kind":"started","at":1798211559192233,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559192335,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559193761,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559193959,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (2, 2, 1, '[{"kind":"replied","at":1798211559198763,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"L\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559198955,"call":"1.1","arguments":{"order":"L"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211559199004,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (2, 3, 1, '[{"kind":"resulted","at":1798211559202526,"call":"1.1","outcome":"done","content":"mail L: done","seconds":0.0}]');
INSERT INTO public.runkeel_journal VALUES (2, 4, 1, '[{"kind":"stopped","at":1798211559203895,"code":"max_steps","message":"the run used its 1 steps"},{"kind":"finished","at":1798211559203929,"status":"failed"}]');
INSERT INTO public.runkeel_journal VALUES (3, 0, 0, '[{"kind":"requested","at":1798211559224416,"request":{"tenant":"default","command_id":"670f724e-d6c4-4bf6-8e4f-229c2dc04fdc","run_id":"turn-1","agent":"shop","input":[["remember",{"city":"Oslo"}]],"session_id":"s"}}]');
INSERT INTO public.runkeel_journal VALUES (3, 1, 1, '[{"kind":"resumed","at":1798211559234720,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"started","at":1798211559238134,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559238252,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559238522,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559238734,"model":"small","input_tokens":3494,"output_tokens":4096,"cost":11686000,"period":"2026-12","size":3430,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (3, 2, 1, '[{"kind":"replied","at":1798211559246674,"model":"small","input_tokens":864,"output_tokens":7,"cost":878000,"calls":[["call_0_0","remember","{\"city\": \"Oslo\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798211559246894,"call":"1.1","outcome":"done","content":"Recorded: city.","state":{"city":"Oslo"}},{"kind":"reserved","at":1798211559247134,"model":"small","input_tokens":1324,"output_tokens":4096,"cost":9516000,"period":"2026-12","size":3705,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (3, 3, 1, '[{"kind":"replied","at":1798211559255550,"model":"small","input_tokens":963,"output_tokens":17,"cost":997000,"text":"{\"results\": [\"Recorded: city.\"], \"turns\": 1, \"knows_oslo\": true}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_1_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798211559255688,"stage":"output","verdict":"pass","output":{"results":["Recorded: city."],"turns":1,"knows_oslo":true}},{"kind":"finished","at":1798211559255725,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (4, 0, 0, '[{"kind":"requested","at":1798211559281570,"request":{"tenant":"default","command_id":"d65aa4e0-2d5f-4040-bc0f-7b7f33c4a580","run_id":"turn-2","agent":"shop","input":[["ask",{"question":"When?"}]],"session_id":"s"}}]');
INSERT INTO public.runkeel_journal VALUES (5, 0, 0, '[{"kind":"requested","at":1798211559329107,"request":{"tenant":"default","command_id":"c1445bae-1708-4d5e-b1bc-f089c892b565","run_id":"turn-3","agent":"shop","input":[],"session_id":"s"},"awaits_turn":true}]');
INSERT INTO public.runkeel_journal VALUES (8, 1, 1, '[{"kind":"resumed","at":1798211559404206,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"started","at":1798211559404304,"definition":"d4afb57e9d5819b7"},{"kind":"reserved","at":1798211559404507,"model":"small","input_tokens":441,"output_tokens":4096,"cost":8633000,"period":"2026-12","size":377,"shape":2932881165}]');
INSERT INTO public.runkeel_journal VALUES (8, 2, 1, '[{"kind":"replied","at":1798211559414019,"model":"small","input_tokens":101,"output_tokens":6,"cost":113000,"calls":[["call_0_0","refund","{\"order\": \"C\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559418622,"call":"1.1","arguments":{"order":"C","cents":1200},"fingerprint":"8f65b979acf744be","key":"c2e8c0cc2e73b9bd1ba9ef1979e73169","gated":true},{"kind":"asked","at":1798211559418685,"call":"1.1","wait":"approval_0c3420dd83ab134f357c2a39","topic":"approval","details":{"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","approvers":["lead"]},"expires_at":1798297959418554},{"kind":"parked","at":1798211559418970,"reason":"approval","until":1798297959418554}]');
INSERT INTO public.runkeel_journal VALUES (9, 0, 0, '[{"kind":"requested","at":1798211559436945,"request":{"tenant":"default","command_id":"57d9e719-c423-4ddf-b976-033120889ccc","run_id":"delayed","agent":"shop","input":[],"not_before":1798213359437195}}]');
INSERT INTO public.runkeel_journal VALUES (10, 1, 1, '[{"kind":"started","at":1798211559447147,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559447238,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559448117,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559448312,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (11, 1, 1, '[{"kind":"started","at":1798211559449566,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559449646,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559451749,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559451941,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (10, 2, 1, '[{"kind":"replied","at":1798211559454616,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","look","{\"order\": \"M\"}","read"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798211559455629,"call":"1.1","outcome":"done","content":"{\"order\": \"M\", \"cents\": 1200}","seconds":0.0007},{"kind":"reserved","at":1798211559455831,"model":"small","input_tokens":1214,"output_tokens":4096,"cost":9406000,"period":"2026-12","size":3712,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (12, 1, 1, '[{"kind":"started","at":1798211559452623,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559452719,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559455180,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559455348,"model":"small","input_tokens":3490,"output_tokens":4096,"cost":11682000,"period":"2026-12","size":3426,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (11, 2, 1, '[{"kind":"replied","at":1798211559460968,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"W\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559461218,"call":"1.1","arguments":{"order":"W"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211559461283,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (12, 2, 1, '[{"kind":"replied","at":1798211559469753,"model":"small","input_tokens":863,"output_tokens":6,"cost":875000,"calls":[["call_0_0","charge","{\"order\": \"I\"}","idempotent"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559470067,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798211559470182,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (4, 1, 1, '[{"kind":"resumed","at":1798211559292514,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"started","at":1798211559295878,"definition":"f37b265abbe703b1","history":[[3,4]],"state":{"city":"Oslo"},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559296400,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559296674,"model":"small","input_tokens":4197,"output_tokens":4096,"cost":12389000,"period":"2026-12","size":4012,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (4, 2, 1, '[{"kind":"replied","at":1798211559308398,"model":"small","input_tokens":1040,"output_tokens":7,"cost":1054000,"calls":[["call_2_0","ask","{\"question\": \"When?\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_2_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_2_1"}]}},{"kind":"asked","at":1798211559308595,"call":"1.1","wait":"question_5a1763f1a87af25c02790f19","topic":"question","details":{"question":"When?","schema":null},"expires_at":1798297959308398},{"kind":"parked","at":1798211559308725,"reason":"question","until":1798297959308398}]');
INSERT INTO public.runkeel_journal VALUES (9, 1, 1, '[{"kind":"parked","at":1798211559438818,"reason":"not_before","until":1798213359437195}]');
INSERT INTO public.runkeel_journal VALUES (10, 0, 0, '[{"kind":"requested","at":1798211559445544,"request":{"tenant":"default","command_id":"f1297b74-4d7a-4d25-83f5-e52882609405","run_id":"in-model","agent":"shop","input":[["look",{"order":"M"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (11, 0, 0, '[{"kind":"requested","at":1798211559447699,"request":{"tenant":"default","command_id":"927c3143-30b9-4b2b-8533-eb7cc3dce0e0","run_id":"in-write","agent":"shop","input":[["mail",{"order":"W"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (12, 0, 0, '[{"kind":"requested","at":1798211559449985,"request":{"tenant":"default","command_id":"cabebe34-6ed2-4dca-853f-25c424499859","run_id":"in-idempotent","agent":"shop","input":[["charge",{"order":"I"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (5, 1, 1, '[{"kind":"resumed","at":1798211559337199,"reason":"claim","worker":"worker-e35f4ab1"},{"kind":"parked","at":1798211559337253,"reason":"session"}]');
INSERT INTO public.runkeel_journal VALUES (6, 0, 0, '[{"kind":"requested","at":1798211559345738,"request":{"tenant":"default","command_id":"55f8ec1e-88b2-4625-95ba-60a088397e5f","run_id":"gated","agent":"shop","input":[["mail",{"order":"G"}],["refund",{"order":"G"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (6, 1, 1, '[{"kind":"started","at":1798211559347502,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559347593,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559349387,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559349622,"model":"small","input_tokens":3522,"output_tokens":4096,"cost":11714000,"period":"2026-12","size":3458,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (6, 2, 1, '[{"kind":"replied","at":1798211559354944,"model":"small","input_tokens":871,"output_tokens":5,"cost":881000,"calls":[["call_0_0","mail","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"vetted","at":1798211559355149,"call":"1.1","arguments":{"order":"G"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798211559355197,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (6, 3, 1, '[{"kind":"resulted","at":1798211559359422,"call":"1.1","outcome":"done","content":"mail G: done","seconds":0.0}]');
INSERT INTO public.runkeel_journal VALUES (6, 4, 1, '[{"kind":"reserved","at":1798211559361280,"model":"small","input_tokens":1200,"output_tokens":4096,"cost":9392000,"period":"2026-12","size":3723,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (6, 5, 1, '[{"kind":"replied","at":1798211559365552,"model":"small","input_tokens":937,"output_tokens":6,"cost":949000,"calls":[["call_1_0","refund","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"vetted","at":1798211559367499,"call":"2.1","arguments":{"order":"G","cents":1200},"fingerprint":"8f65b979acf744be","key":"aa61870c76b8f6f57889888fbf24c006","gated":true},{"kind":"asked","at":1798211559367515,"call":"2.1","wait":"approval_fe46a877c3ef40df64b1d915","topic":"approval","details":{"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","approvers":["lead"]},"expires_at":1798297959367454},{"kind":"parked","at":1798211559367672,"reason":"approval","until":1798297959367454}]');
INSERT INTO public.runkeel_journal VALUES (7, 0, 0, '[{"kind":"requested","at":1798211559385863,"request":{"tenant":"default","command_id":"93e9d4d1-fd6d-4747-978e-977e3b2bf732","run_id":"parent","agent":"shop","input":[["clerk",{"task":"[[\"refund\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (7, 1, 1, '[{"kind":"started","at":1798211559387669,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798211559387758,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798211559389837,"stage":"input","verdict":"pass"},{"kind":"reserved","at":1798211559390042,"model":"small","input_tokens":3533,"output_tokens":4096,"cost":11725000,"period":"2026-12","size":3469,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (7, 2, 1, '[{"kind":"replied","at":1798211559394583,"model":"small","input_tokens":874,"output_tokens":13,"cost":900000,"calls":[["call_0_0","clerk","{\"task\": \"[[\\\"refund\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"spawned","at":1798211559394833,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_depth":2,"max_cost_usd":"0.4991"}}},{"kind":"parked","at":1798211559394907,"reason":"children"}]');
INSERT INTO public.runkeel_journal VALUES (8, 0, 0, '[{"kind":"requested","at":1798211559394833,"request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_depth":2,"max_cost_usd":"0.4991"}},"parent":{"root":7,"root_run_id":"parent","id":7,"run_id":"parent","call":"1.1"}}]');
INSERT INTO public.runkeel_keys VALUES ('default', 'refund', '66804d12743756eb85fb3115e558e09a', 'ed74ff7c19f588a222062eff608e97ad332df855d0e03750f306a74b98d78c92', 1, '1.1', '"refund F: done"');
INSERT INTO public.runkeel_runs VALUES (8, 'default', 'runkeel:child_9045dea1ba869f6d7a6d4348', 'clerk', '', 1, 'waiting', 'approval', 1798297959418554, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, NULL, NULL, 7, 7, NULL, 1798211559394833, NULL, NULL, 1, 113000);
INSERT INTO public.runkeel_runs VALUES (9, 'default', 'delayed', 'shop', '9d637867bdaf9a2eedbc29cceb397b05', 1, 'waiting', 'not_before', 1798213359437195, 'worker-e35f4ab1', 1, 2, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559436945, NULL, NULL, 0, 0);
INSERT INTO public.runkeel_runs VALUES (1, 'default', 'finished', 'shop', '10aaba8990e66078e0d350c1ee87bd98', 1, 'completed', NULL, NULL, 'worker-e35f4ab1', 2, 11, 1, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211558941387, 1798211559157449, NULL, 3, 2933000);
INSERT INTO public.runkeel_runs VALUES (10, 'default', 'in-model', 'shop', '1a261b952640f35c730595b7512da04a', 1, 'running', NULL, 1798211574446705, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559445544, NULL, NULL, 1, 872000);
INSERT INTO public.runkeel_runs VALUES (2, 'default', 'failed', 'shop', '0c6322f938a2b50786c6e7ca65a8a874', 1, 'failed', NULL, NULL, 'worker-e35f4ab1', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559182780, 1798211559203929, 'max_steps', 1, 872000);
INSERT INTO public.runkeel_runs VALUES (11, 'default', 'in-write', 'shop', '105e8ef3ceccbe369fff360643d1b888', 1, 'running', NULL, 1798211574448865, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559447699, NULL, NULL, 1, 872000);
INSERT INTO public.runkeel_runs VALUES (3, 'default', 'turn-1', 'shop', '46982a281f5b7daa2b3f24b8c388978b', 1, 'completed', NULL, NULL, 'worker-e35f4ab1', 1, 4, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798211559224416, 1798211559255725, NULL, 2, 1875000);
INSERT INTO public.runkeel_runs VALUES (12, 'default', 'in-idempotent', 'shop', 'ca32bb1d82c2453c02da1c6c33b92a27', 1, 'running', NULL, 1798211574451069, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559449985, NULL, NULL, 1, 875000);
INSERT INTO public.runkeel_runs VALUES (4, 'default', 'turn-2', 'shop', '84ba2cb8ce09829d40d2e5b2b06bf9de', 1, 'waiting', 'question', 1798297959308398, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798211559281570, NULL, NULL, 1, 1054000);
INSERT INTO public.runkeel_runs VALUES (5, 'default', 'turn-3', 'shop', 'd391809d51f9e1e3041497d5f47a1cda', 1, 'waiting', 'session', NULL, 'worker-e35f4ab1', 1, 2, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798211559329107, NULL, NULL, 0, 0);
INSERT INTO public.runkeel_runs VALUES (6, 'default', 'gated', 'shop', '88206b0e704fa680d6f53d5bbf43a1fd', 1, 'waiting', 'approval', 1798297959367454, 'worker-e35f4ab1', 1, 6, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559345738, NULL, NULL, 2, 1830000);
INSERT INTO public.runkeel_runs VALUES (7, 'default', 'parent', 'shop', '2a35454c4604df3151f5d57018ef0a9f', 1, 'waiting', 'children', NULL, 'worker-e35f4ab1', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798211559385863, NULL, NULL, 1, 900000);
INSERT INTO public.runkeel_sessions VALUES ('default', 's', '[[3,4]]', '{"city":"Oslo"}', '3db65d90f25a5226', 1798211559328563);
INSERT INTO public.runkeel_version VALUES ('0001');
INSERT INTO public.runkeel_waits VALUES ('approval_22ef644135b66fc10217e759', 1, 'default', 'finished', 'shop', '1.1', 'approval', 'refund', '8f65b979acf744be', '{"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","approvers":["lead"]}', 1798211559023678, 1798297959023587, 'approve', '{"kind":"settled","at":1798211559087555,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"6ed03bff-f0d3-4f6c-8194-36e3bd7bfc83"}');
INSERT INTO public.runkeel_waits VALUES ('question_5a1763f1a87af25c02790f19', 4, 'default', 'turn-2', 'shop', '1.1', 'question', 'ask', NULL, '{"question":"When?","schema":null}', 1798211559308595, 1798297959308398, NULL, NULL);
INSERT INTO public.runkeel_waits VALUES ('approval_fe46a877c3ef40df64b1d915', 6, 'default', 'gated', 'shop', '2.1', 'approval', 'refund', '8f65b979acf744be', '{"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","approvers":["lead"]}', 1798211559367515, 1798297959367454, NULL, NULL);
INSERT INTO public.runkeel_waits VALUES ('approval_0c3420dd83ab134f357c2a39', 8, 'default', 'parent', 'clerk', '1.1', 'approval', 'refund', '8f65b979acf744be', '{"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","approvers":["lead"]}', 1798211559418685, 1798297959418554, NULL, NULL);
SELECT pg_catalog.setval('public.runkeel_dead_letters_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_erasures_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_messages_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_outbox_id_seq', 8, true);
SELECT pg_catalog.setval('public.runkeel_runs_id_seq', 12, true);
ALTER TABLE ONLY public.runkeel_agents
    ADD CONSTRAINT runkeel_agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_budgets
    ADD CONSTRAINT runkeel_budgets_pkey PRIMARY KEY (period, tenant);
ALTER TABLE ONLY public.runkeel_charges
    ADD CONSTRAINT runkeel_charges_pkey PRIMARY KEY (at, run);
ALTER TABLE ONLY public.runkeel_dead_letters
    ADD CONSTRAINT runkeel_dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_erasing
    ADD CONSTRAINT runkeel_erasing_pkey PRIMARY KEY (erasure, run);
ALTER TABLE ONLY public.runkeel_erasures
    ADD CONSTRAINT runkeel_erasures_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_facts
    ADD CONSTRAINT runkeel_facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_files
    ADD CONSTRAINT runkeel_files_pkey PRIMARY KEY (run, path);
ALTER TABLE ONLY public.runkeel_journal
    ADD CONSTRAINT runkeel_journal_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY public.runkeel_keys
    ADD CONSTRAINT runkeel_keys_pkey PRIMARY KEY (tenant, tool, key);
ALTER TABLE ONLY public.runkeel_messages
    ADD CONSTRAINT runkeel_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_outbox
    ADD CONSTRAINT runkeel_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_runs
    ADD CONSTRAINT runkeel_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_sessions
    ADD CONSTRAINT runkeel_sessions_pkey PRIMARY KEY (tenant, session_id);
ALTER TABLE ONLY public.runkeel_signals
    ADD CONSTRAINT runkeel_signals_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY public.runkeel_version
    ADD CONSTRAINT runkeel_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.runkeel_waits
    ADD CONSTRAINT runkeel_waits_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX runkeel_dead_letters_delivery ON public.runkeel_dead_letters USING btree (delivery);
CREATE UNIQUE INDEX runkeel_erasures_identity ON public.runkeel_erasures USING btree (identity);
CREATE INDEX runkeel_erasures_open ON public.runkeel_erasures USING btree (id) WHERE (finished_at IS NULL);
CREATE INDEX runkeel_keys_run ON public.runkeel_keys USING btree (run);
CREATE INDEX runkeel_messages_topic ON public.runkeel_messages USING btree (topic, due_at);
CREATE INDEX runkeel_runs_cancelled ON public.runkeel_runs USING btree (owner) WHERE (cancelled AND (finished_at IS NULL));
CREATE INDEX runkeel_runs_finished ON public.runkeel_runs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX runkeel_runs_kept ON public.runkeel_runs USING btree (finished_at) WHERE ((finished_at IS NOT NULL) AND (NOT erased));
CREATE UNIQUE INDEX runkeel_runs_name ON public.runkeel_runs USING btree (run_id, tenant);
CREATE INDEX runkeel_runs_queue ON public.runkeel_runs USING btree (tenant, agent, id) WHERE (status = 'queued'::text);
CREATE INDEX runkeel_runs_root ON public.runkeel_runs USING btree (root) WHERE (root IS NOT NULL);
CREATE INDEX runkeel_runs_session ON public.runkeel_runs USING btree (session_id, tenant, id) WHERE (session_id IS NOT NULL);
CREATE INDEX runkeel_runs_subject ON public.runkeel_runs USING btree (data_subject) WHERE (data_subject IS NOT NULL);
CREATE INDEX runkeel_runs_timers ON public.runkeel_runs USING btree (status, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX runkeel_runs_waiting ON public.runkeel_runs USING btree (waiting_on, agent) WHERE (waiting_on IS NOT NULL);
CREATE INDEX runkeel_waits_open ON public.runkeel_waits USING btree (asked_at, agent, topic) WHERE (verdict IS NULL);
CREATE INDEX runkeel_waits_run ON public.runkeel_waits USING btree (run);
