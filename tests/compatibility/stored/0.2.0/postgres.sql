-- {"effects": [["refund", "F"], ["mail", "L"], ["mail", "G"], ["mail", "W"], ["charge", "I", "ecf99f626c520629d4efda4bcdc3d0ad"]], "cost_usd": "0.002933", "question_id": "question_5a1763f1a87af25c02790f19", "approvals": {"gated": "approval_fe46a877c3ef40df64b1d915", "parent": "approval_0c3420dd83ab134f357c2a39"}, "at": 1798689762526455}
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.runkeel_agents (
    name text NOT NULL,
    definition text NOT NULL,
    priced boolean NOT NULL,
    registered_at bigint NOT NULL,
    worker_schema text,
    limits text,
    limits_changed_at bigint,
    CONSTRAINT "a runkeel 0.1.0 worker cannot use this database: upgrade it" CHECK ((worker_schema IS NOT NULL))
);
CREATE TABLE public.runkeel_bookmarks (
    name text NOT NULL,
    "position" bigint NOT NULL,
    held_until bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.runkeel_budgets (
    period text NOT NULL,
    tenant text NOT NULL,
    cap bigint NOT NULL,
    spent bigint DEFAULT 0 NOT NULL,
    reserved bigint DEFAULT 0 NOT NULL,
    warned_cap bigint,
    credited bigint DEFAULT 0 NOT NULL,
    agent text,
    lifted boolean DEFAULT false NOT NULL,
    raised_at bigint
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
    estimated boolean DEFAULT false NOT NULL,
    period text,
    credit text,
    batch text,
    agent_version text
);
CREATE TABLE public.runkeel_completions (
    tenant text NOT NULL,
    idempotency_key text NOT NULL,
    run bigint,
    call text,
    content_hash text,
    early text,
    early_since bigint
);
CREATE TABLE public.runkeel_credits (
    id text NOT NULL,
    at bigint NOT NULL,
    tenant text NOT NULL,
    by text NOT NULL,
    reason text,
    since bigint NOT NULL,
    until bigint NOT NULL,
    model text,
    calls integer DEFAULT 0 NOT NULL,
    amount bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.runkeel_damaged_pages (
    run bigint NOT NULL,
    "position" integer NOT NULL,
    page text NOT NULL
);
CREATE TABLE public.runkeel_dead_letters (
    number bigint NOT NULL,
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
    body bytea NOT NULL,
    idempotency_key text
);
CREATE SEQUENCE public.runkeel_dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_dead_letters_id_seq OWNED BY public.runkeel_dead_letters.number;
CREATE TABLE public.runkeel_deferred_calls (
    run bigint NOT NULL,
    call text NOT NULL,
    tenant text NOT NULL,
    tool text NOT NULL,
    idempotency_key text NOT NULL,
    deferred_at bigint NOT NULL,
    expires_at bigint
);
CREATE TABLE public.runkeel_erasing (
    erasure bigint NOT NULL,
    run bigint NOT NULL
);
CREATE TABLE public.runkeel_erasures (
    number bigint NOT NULL,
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
ALTER SEQUENCE public.runkeel_erasures_id_seq OWNED BY public.runkeel_erasures.number;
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
    result text,
    failures integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.runkeel_logins (
    cookie_sha256 text NOT NULL,
    user_name text NOT NULL,
    proof text NOT NULL,
    ends_at bigint NOT NULL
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
CREATE TABLE public.runkeel_outages (
    worker text NOT NULL,
    line text NOT NULL,
    agent text NOT NULL,
    model text NOT NULL,
    address text NOT NULL,
    since bigint NOT NULL,
    reported_at bigint NOT NULL
);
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
CREATE TABLE public.runkeel_pauses (
    id bigint NOT NULL,
    tenant text NOT NULL,
    pause_id text NOT NULL,
    agent text,
    agent_version text,
    tool text,
    paused_at bigint NOT NULL,
    paused_by text NOT NULL,
    reason text,
    reply_tenant text NOT NULL,
    command_id text,
    confirmed_at bigint,
    resumed_at bigint,
    resumed_by text,
    resume_reason text
);
CREATE SEQUENCE public.runkeel_pauses_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_pauses_id_seq OWNED BY public.runkeel_pauses.id;
CREATE TABLE public.runkeel_price_corrections (
    price_id text NOT NULL,
    model text NOT NULL,
    percent bigint NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.runkeel_request_forms (
    id text NOT NULL,
    form text NOT NULL
);
CREATE TABLE public.runkeel_reused_keys (
    tenant text NOT NULL,
    session_id text NOT NULL,
    tool text NOT NULL,
    key text NOT NULL,
    run bigint NOT NULL
);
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
    cost bigint,
    deadline bigint,
    priority integer DEFAULT 0 NOT NULL,
    precedence integer DEFAULT 0 NOT NULL,
    failed_tool_calls integer DEFAULT 0 NOT NULL,
    batch text,
    requested_by text,
    turn bigint,
    follows bigint,
    messages_end bigint,
    pending_in text,
    agent_version text,
    pin text DEFAULT ''::text NOT NULL,
    dry_run boolean DEFAULT false NOT NULL,
    retry_of text,
    inherited_cost bigint,
    what_if_of text,
    what_if_session text,
    CONSTRAINT "a runkeel 0.1.0 worker cannot claim a run: upgrade it" CHECK (((status <> 'running'::text) OR (owner !~~ '%-________'::text)))
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0.02');
CREATE SEQUENCE public.runkeel_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_runs_id_seq OWNED BY public.runkeel_runs.id;
CREATE TABLE public.runkeel_schedule_records (
    id bigint NOT NULL,
    tenant text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    at bigint NOT NULL,
    until bigint,
    identity text,
    by text,
    reason text,
    run_id text
);
CREATE SEQUENCE public.runkeel_schedule_records_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runkeel_schedule_records_id_seq OWNED BY public.runkeel_schedule_records.id;
CREATE TABLE public.runkeel_schedule_sets (
    agent text NOT NULL,
    digest text NOT NULL,
    in_force boolean DEFAULT false NOT NULL,
    seen_at bigint NOT NULL
);
CREATE TABLE public.runkeel_schedules (
    tenant text NOT NULL,
    name text NOT NULL,
    agent text NOT NULL,
    definition text,
    fingerprint text,
    paused boolean DEFAULT false NOT NULL,
    next_at bigint,
    last_tick bigint,
    last_outcome text,
    last_run_id text
);
CREATE TABLE public.runkeel_search_entries (
    run bigint NOT NULL,
    preview text NOT NULL,
    keywords bigint[] NOT NULL
);
CREATE TABLE public.runkeel_sent_decisions (
    command_id text NOT NULL,
    wait text NOT NULL,
    run bigint NOT NULL,
    sender text NOT NULL,
    verdict text NOT NULL,
    is_edit boolean DEFAULT false NOT NULL,
    digest text NOT NULL,
    typed text,
    sent_at bigint NOT NULL,
    on_broker boolean DEFAULT false NOT NULL,
    refusal text,
    seen_at bigint
);
CREATE TABLE public.runkeel_served_versions (
    agent text NOT NULL,
    version text NOT NULL,
    share double precision,
    served_until bigint NOT NULL
);
CREATE TABLE public.runkeel_sessions (
    tenant text NOT NULL,
    session_id text NOT NULL,
    history text,
    state text,
    shape text,
    updated_at bigint NOT NULL,
    late_effects text,
    private_to text,
    last_turn bigint DEFAULT 0 NOT NULL,
    agent_versions text
);
CREATE TABLE public.runkeel_signals (
    run bigint NOT NULL,
    number integer NOT NULL,
    entries text NOT NULL
);
CREATE TABLE public.runkeel_stray_attempts (
    run bigint NOT NULL,
    call text NOT NULL,
    attempt integer NOT NULL,
    alive_until bigint NOT NULL
);
CREATE TABLE public.runkeel_tool_lines (
    run bigint NOT NULL,
    call text NOT NULL,
    tool text NOT NULL,
    tenant text NOT NULL,
    rank integer NOT NULL,
    kept_until bigint
);
CREATE TABLE public.runkeel_tool_names (
    name text NOT NULL
);
CREATE TABLE public.runkeel_tool_places (
    id text NOT NULL,
    tool text NOT NULL,
    holder text NOT NULL,
    held_until bigint,
    started_at bigint
);
CREATE TABLE public.runkeel_upload_uses (
    run bigint NOT NULL,
    url text NOT NULL
);
CREATE TABLE public.runkeel_uploads (
    url text NOT NULL,
    tenant text NOT NULL,
    requested_by text,
    data_subject text,
    filename text,
    media_type text NOT NULL,
    size integer NOT NULL,
    recent_since bigint,
    content bytea NOT NULL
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
ALTER TABLE ONLY public.runkeel_dead_letters ALTER COLUMN number SET DEFAULT nextval('public.runkeel_dead_letters_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_erasures ALTER COLUMN number SET DEFAULT nextval('public.runkeel_erasures_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_messages ALTER COLUMN id SET DEFAULT nextval('public.runkeel_messages_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_outbox ALTER COLUMN id SET DEFAULT nextval('public.runkeel_outbox_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_pauses ALTER COLUMN id SET DEFAULT nextval('public.runkeel_pauses_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_runs ALTER COLUMN id SET DEFAULT nextval('public.runkeel_runs_id_seq'::regclass);
ALTER TABLE ONLY public.runkeel_schedule_records ALTER COLUMN id SET DEFAULT nextval('public.runkeel_schedule_records_id_seq'::regclass);
INSERT INTO public.runkeel_agents VALUES ('clerk', 'd4afb57e9d5819b7', true, 1798689752656166, '0022', '{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}', 1798689752435859);
INSERT INTO public.runkeel_agents VALUES ('shop', 'f37b265abbe703b1', true, 1798689752666265, '0022', '{"":{"max_steps":6,"max_cost_usd":"0.5","max_repeats":3,"max_children":20,"max_depth":3}}', 1798689752583195);
INSERT INTO public.runkeel_budgets VALUES ('2026-12', 'default', 100000000000, 12196000, 9406000, NULL, 0, 'shop', false, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689753625723, 1, 'default', 'shop', 'small', 1, 879, 0, 6, 891000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689756749577, 1, 'default', 'shop', 'small', 1, 946, 0, 13, 972000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689757093391, 1, 'default', 'shop', 'small', 1, 1024, 0, 23, 1070000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689757647602, 2, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689758471568, 3, 'default', 'shop', 'small', 1, 864, 0, 7, 878000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689758594197, 3, 'default', 'shop', 'small', 1, 963, 0, 17, 997000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689759407007, 4, 'default', 'shop', 'small', 1, 1040, 0, 7, 1054000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689760179220, 6, 'default', 'shop', 'small', 1, 871, 0, 5, 881000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689760410737, 6, 'default', 'shop', 'small', 1, 937, 0, 6, 949000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689760711455, 7, 'default', 'shop', 'small', 1, 874, 0, 13, 900000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689760856796, 8, 'default', 'clerk', 'small', 1, 101, 0, 6, 113000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689761459804, 10, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689761615060, 11, 'default', 'shop', 'small', 1, 862, 0, 5, 872000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689761616404, 12, 'default', 'shop', 'small', 1, 863, 0, 6, 875000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_facts VALUES ('oldest_reader', '0001');
INSERT INTO public.runkeel_facts VALUES ('namespace', 'runkeel');
INSERT INTO public.runkeel_files VALUES (1, 'a.md', '\x636166c3a9');
INSERT INTO public.runkeel_journal VALUES (1, 0, 0, '[{"kind":"requested","at":1798689752823762,"request":{"tenant":"default","command_id":"5b781c3c-1294-40e8-a562-c82f0023e8c4","run_id":"finished","agent":"shop","input":[["refund",{"order":"F"}],["write_file",{"path":"a.md","content":"caf\u00e9"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (1, 1, 1, '[{"kind":"resumed","at":1798689753397206,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"started","at":1798689753397396,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689753397536,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689753413041,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689753464376,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2930102033,"output_cap":4096}},{"kind":"reserved","at":1798689753464376,"model":"small","input_tokens":3554,"output_tokens":4096,"cost":11746000,"period":"2026-12","size":3490,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 2, 1, '[{"kind":"replied","at":1798689753625723,"model":"small","input_tokens":879,"output_tokens":6,"cost":891000,"calls":[["call_0_0","refund","{\"order\": \"F\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689753662416,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689753662416,"call":"1.1","arguments":{"order":"F","cents":1200},"fingerprint":"8f65b979acf744be","key":"66804d12743756eb85fb3115e558e09a","gated":true},{"kind":"asked","at":1798689753662451,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","defaults":["/cents"]},"expires_at":1798776153662361},{"kind":"parked","at":1798689753663783,"reason":"approval","until":1798776153662361}]');
INSERT INTO public.runkeel_journal VALUES (1, 3, 2, '[{"kind":"resumed","at":1798689756050098,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"settled","at":1798689756074700,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"db4d93b2-4071-4d73-a0b3-723a821d8ead"}]');
INSERT INTO public.runkeel_journal VALUES (1, 4, 2, '[{"kind":"refused","command":"","code":"","message":"","at":1798689756250118,"ids":{"kind":"guarded","at":1798689756250118,"call":"1.1","key":"66804d12743756eb85fb3115e558e09a"}},{"kind":"began","at":1798689756250365,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (1, 5, 2, '[{"kind":"resulted","at":1798689756497454,"call":"1.1","outcome":"done","content":"refund F: done","seconds":0.032}]');
INSERT INTO public.runkeel_journal VALUES (1, 6, 2, '[{"kind":"refused","command":"","code":"","message":"","at":1798689756669474,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":1107074961,"output_cap":4096}},{"kind":"reserved","at":1798689756669474,"model":"small","input_tokens":1212,"output_tokens":4096,"cost":9404000,"period":"2026-12","size":3759,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 7, 2, '[{"kind":"replied","at":1798689756749577,"model":"small","input_tokens":946,"output_tokens":13,"cost":972000,"calls":[["call_1_0","write_file","{\"path\": \"a.md\", \"content\": \"caf\\u00e9\"}","transactional"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689756750015,"ids":{"defaults":["/append"]}},{"kind":"vetted","at":1798689756750015,"call":"2.1","arguments":{"path":"a.md","content":"caf\u00e9","append":false},"fingerprint":"b07b7ff6530df35b"},{"kind":"began","at":1798689756750186,"call":"2.1","effect":"transactional"}]');
INSERT INTO public.runkeel_journal VALUES (1, 8, 2, '[{"kind":"resulted","at":1798689756972754,"call":"2.1","outcome":"done","content":"a.md now has 5 bytes.","seconds":0.0869}]');
INSERT INTO public.runkeel_journal VALUES (1, 9, 2, '[{"kind":"refused","command":"","code":"","message":"","at":1798689756991963,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3935384234,"output_cap":4096}},{"kind":"reserved","at":1798689756991963,"model":"small","input_tokens":1321,"output_tokens":4096,"cost":9513000,"period":"2026-12","size":4070,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (1, 10, 2, '[{"kind":"replied","at":1798689757093391,"model":"small","input_tokens":1024,"output_tokens":23,"cost":1070000,"text":"{\"results\": [\"refund F: done\", \"a.md now has 5 bytes.\"], \"turns\": 1, \"knows_oslo\": false}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_2_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798689757093689,"stage":"output","verdict":"pass","output":{"results":["refund F: done","a.md now has 5 bytes."],"turns":1,"knows_oslo":false}},{"kind":"finished","at":1798689757093754,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (2, 0, 0, '[{"kind":"requested","at":1798689757376699,"request":{"tenant":"default","command_id":"cd3715c8-b779-4df9-a7e6-1be1f87b5627","run_id":"failed","agent":"shop","input":[["mail",{"order":"L"}]],"limits":{"max_steps":1}}}]');
INSERT INTO public.runkeel_journal VALUES (2, 1, 1, '[{"kind":"started","at":1798689757420224,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689757420405,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689757481579,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689757506256,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2651220901,"output_cap":4096}},{"kind":"reserved","at":1798689757506256,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (2, 2, 1, '[{"kind":"replied","at":1798689757647602,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"L\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689757647989,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689757647989,"call":"1.1","arguments":{"order":"L"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689757648116,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (2, 3, 1, '[{"kind":"resulted","at":1798689757720685,"call":"1.1","outcome":"done","content":"mail L: done","seconds":0.0002}]');
INSERT INTO public.runkeel_journal VALUES (2, 4, 1, '[{"kind":"stopped","at":1798689757739638,"code":"max_steps","message":"the run used its 1 steps"},{"kind":"finished","at":1798689757739738,"status":"failed"}]');
INSERT INTO public.runkeel_journal VALUES (3, 0, 0, '[{"kind":"requested","at":1798689758033052,"request":{"tenant":"default","command_id":"e5dadab2-8123-49a2-916a-f487e23ce6b5","run_id":"turn-1","agent":"shop","input":[["remember",{"city":"Oslo"}]],"session_id":"s"}}]');
INSERT INTO public.runkeel_journal VALUES (3, 1, 1, '[{"kind":"resumed","at":1798689758268269,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"started","at":1798689758309659,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689758309854,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689758322023,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689758353040,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2469982076,"output_cap":4096}},{"kind":"reserved","at":1798689758353040,"model":"small","input_tokens":3494,"output_tokens":4096,"cost":11686000,"period":"2026-12","size":3430,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (3, 2, 1, '[{"kind":"replied","at":1798689758471568,"model":"small","input_tokens":864,"output_tokens":7,"cost":878000,"calls":[["call_0_0","remember","{\"city\": \"Oslo\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798689758471960,"call":"1.1","outcome":"done","content":"Recorded: city.","state":{"city":"Oslo"}},{"kind":"refused","command":"","code":"","message":"","at":1798689758472429,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2765506115,"output_cap":4096,"reminder":"[Notes kept for you, not a new request]\nWhat is known so far:\n- city: Oslo"}},{"kind":"reserved","at":1798689758472429,"model":"small","input_tokens":1324,"output_tokens":4096,"cost":9516000,"period":"2026-12","size":3704,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (7, 2, 1, '[{"kind":"replied","at":1798689760711455,"model":"small","input_tokens":874,"output_tokens":13,"cost":900000,"calls":[["call_0_0","clerk","{\"task\": \"[[\\\"refund\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"spawned","at":1798689760711864,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_cost_usd":"0.4991","max_depth":2}}},{"kind":"parked","at":1798689760712131,"reason":"children"}]');
INSERT INTO public.runkeel_journal VALUES (8, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689760711864,"ids":{"root_digest":"2a35454c4604df3151f5d57018ef0a9f"}},{"kind":"requested","at":1798689760711864,"request":{"tenant":"default","run_id":"runkeel:child_9045dea1ba869f6d7a6d4348","agent":"clerk","input":"[[\"refund\", {\"order\": \"C\"}]]","limits":{"max_cost_usd":"0.4991","max_depth":2}},"parent":{"id":7,"run_id":"parent","call":"1.1","root":7,"root_run_id":"parent"}}]');
INSERT INTO public.runkeel_journal VALUES (12, 0, 0, '[{"kind":"requested","at":1798689761279118,"request":{"tenant":"default","command_id":"437f61b2-4489-4637-9537-454e835dbd20","run_id":"in-idempotent","agent":"shop","input":[["charge",{"order":"I"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (3, 3, 1, '[{"kind":"replied","at":1798689758594197,"model":"small","input_tokens":963,"output_tokens":17,"cost":997000,"text":"{\"results\": [\"Recorded: city.\"], \"turns\": 1, \"knows_oslo\": true}","extra":{"by":"5a39dce4cfa7","items":[{"type":"message","id":"item_1_0","role":"assistant","status":"completed","content":[{"type":"output_text","annotations":[],"logprobs":[]}]}]}},{"kind":"checked","at":1798689758594501,"stage":"output","verdict":"pass","output":{"results":["Recorded: city."],"turns":1,"knows_oslo":true}},{"kind":"finished","at":1798689758594589,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (4, 0, 0, '[{"kind":"requested","at":1798689759123154,"request":{"tenant":"default","command_id":"95c67f2e-4dd6-4cf9-b8ef-f494fecd3eb3","run_id":"turn-2","agent":"shop","input":[["ask",{"question":"When?"}]],"session_id":"s"}}]');
INSERT INTO public.runkeel_journal VALUES (5, 0, 0, '[{"kind":"requested","at":1798689759667910,"request":{"tenant":"default","command_id":"24005b4a-9620-483a-aa5a-b89fe93fe93f","run_id":"turn-3","agent":"shop","input":[],"session_id":"s"},"awaits_turn":true}]');
INSERT INTO public.runkeel_journal VALUES (4, 1, 1, '[{"kind":"resumed","at":1798689759300601,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689759376366,"ids":{"session_versions":{"shop":null},"earlier":[3,0,4]}},{"kind":"started","at":1798689759376366,"definition":"f37b265abbe703b1","state":{"city":"Oslo"},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689759376768,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689759381439,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3703192574,"output_cap":4096,"reminder":"[Notes kept for you, not a new request]\nWhat is known so far:\n- city: Oslo"}},{"kind":"reserved","at":1798689759381439,"model":"small","input_tokens":4197,"output_tokens":4096,"cost":12389000,"period":"2026-12","size":4011,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (6, 1, 1, '[{"kind":"started","at":1798689760060665,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689760060828,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689760096547,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689760097188,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3045875941,"output_cap":4096}},{"kind":"reserved","at":1798689760097188,"model":"small","input_tokens":3522,"output_tokens":4096,"cost":11714000,"period":"2026-12","size":3458,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (10, 0, 0, '[{"kind":"requested","at":1798689761141175,"request":{"tenant":"default","command_id":"e77b7a27-5882-4ce5-9b69-b5314a2b897b","run_id":"in-model","agent":"shop","input":[["look",{"order":"M"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (4, 2, 1, '[{"kind":"replied","at":1798689759407007,"model":"small","input_tokens":1040,"output_tokens":7,"cost":1054000,"calls":[["call_2_0","ask","{\"question\": \"When?\"}","local"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_2_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_2_1"}]}},{"kind":"asked","at":1798689759407453,"call":"1.1","wait":"question_5a1763f1a87af25c02790f19","topic":"question","details":{"question":"When?","schema":null},"expires_at":1798776159407007},{"kind":"parked","at":1798689759407882,"reason":"question","until":1798776159407007}]');
INSERT INTO public.runkeel_journal VALUES (8, 1, 1, '[{"kind":"resumed","at":1798689760816482,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"started","at":1798689760816726,"definition":"d4afb57e9d5819b7"},{"kind":"refused","command":"","code":"","message":"","at":1798689760819394,"ids":{"form":"8e838bbb3243718e6be0","checksum":1275680926,"output_cap":4096}},{"kind":"reserved","at":1798689760819394,"model":"small","input_tokens":441,"output_tokens":4096,"cost":8633000,"period":"2026-12","size":377,"shape":2932881165}]');
INSERT INTO public.runkeel_journal VALUES (10, 1, 1, '[{"kind":"started","at":1798689761194466,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689761194650,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689761227653,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689761228287,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2249774528,"output_cap":4096}},{"kind":"reserved","at":1798689761228287,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (5, 1, 1, '[{"kind":"resumed","at":1798689759832689,"reason":"claim","worker":"worker-6124cee2@0022"},{"kind":"parked","at":1798689759832849,"reason":"session"}]');
INSERT INTO public.runkeel_journal VALUES (6, 3, 1, '[{"kind":"resulted","at":1798689760275771,"call":"1.1","outcome":"done","content":"mail G: done","seconds":0.0004}]');
INSERT INTO public.runkeel_journal VALUES (7, 1, 1, '[{"kind":"started","at":1798689760618140,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689760618278,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689760624627,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689760655937,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":273063072,"output_cap":4096}},{"kind":"reserved","at":1798689760655937,"model":"small","input_tokens":3533,"output_tokens":4096,"cost":11725000,"period":"2026-12","size":3469,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (11, 0, 0, '[{"kind":"requested","at":1798689761207872,"request":{"tenant":"default","command_id":"cb4d5a26-34dd-47d4-9b9a-bb0721527cf6","run_id":"in-write","agent":"shop","input":[["mail",{"order":"W"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (10, 2, 1, '[{"kind":"replied","at":1798689761459804,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","look","{\"order\": \"M\"}","read"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"resulted","at":1798689761498598,"call":"1.1","outcome":"done","content":"{\"order\": \"M\", \"cents\": 1200}","seconds":0.0369},{"kind":"refused","command":"","code":"","message":"","at":1798689761502070,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":567811051,"output_cap":4096}},{"kind":"reserved","at":1798689761502070,"model":"small","input_tokens":1214,"output_tokens":4096,"cost":9406000,"period":"2026-12","size":3712,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (6, 0, 0, '[{"kind":"requested","at":1798689760036288,"request":{"tenant":"default","command_id":"6da7ba60-ee59-4c53-8bfd-a18517db321a","run_id":"gated","agent":"shop","input":[["mail",{"order":"G"}],["refund",{"order":"G"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (6, 4, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689760336246,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":2958327314,"output_cap":4096}},{"kind":"reserved","at":1798689760336246,"model":"small","input_tokens":1200,"output_tokens":4096,"cost":9392000,"period":"2026-12","size":3723,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (8, 2, 1, '[{"kind":"replied","at":1798689760856796,"model":"small","input_tokens":101,"output_tokens":6,"cost":113000,"calls":[["call_0_0","refund","{\"order\": \"C\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689760884252,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689760884252,"call":"1.1","arguments":{"order":"C","cents":1200},"fingerprint":"8f65b979acf744be","key":"c2e8c0cc2e73b9bd1ba9ef1979e73169","gated":true},{"kind":"asked","at":1798689760884279,"call":"1.1","wait":"approval_0c3420dd83ab134f357c2a39","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","defaults":["/cents"]},"expires_at":1798776160884213},{"kind":"parked","at":1798689760884635,"reason":"approval","until":1798776160884213}]');
INSERT INTO public.runkeel_journal VALUES (9, 1, 1, '[{"kind":"parked","at":1798689761039612,"reason":"not_before","until":1798691560953006}]');
INSERT INTO public.runkeel_journal VALUES (12, 2, 1, '[{"kind":"replied","at":1798689761616404,"model":"small","input_tokens":863,"output_tokens":6,"cost":875000,"calls":[["call_0_0","charge","{\"order\": \"I\"}","idempotent"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689761616780,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689761616780,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689761616896,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (11, 2, 1, '[{"kind":"replied","at":1798689761615060,"model":"small","input_tokens":862,"output_tokens":5,"cost":872000,"calls":[["call_0_0","mail","{\"order\": \"W\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689761615569,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689761615569,"call":"1.1","arguments":{"order":"W"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689761615744,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (6, 2, 1, '[{"kind":"replied","at":1798689760179220,"model":"small","input_tokens":871,"output_tokens":5,"cost":881000,"calls":[["call_0_0","mail","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_0_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_0_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689760179771,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689760179771,"call":"1.1","arguments":{"order":"G"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689760179973,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (6, 5, 1, '[{"kind":"replied","at":1798689760410737,"model":"small","input_tokens":937,"output_tokens":6,"cost":949000,"calls":[["call_1_0","refund","{\"order\": \"G\"}","write"]],"extra":{"by":"5a39dce4cfa7","items":[{"type":"reasoning","id":"item_1_0","summary":[],"encrypted_content":"opaque"},{"type":"function_call","id":"item_1_1"}]}},{"kind":"refused","command":"","code":"","message":"","at":1798689760446827,"ids":{"defaults":["/cents"]}},{"kind":"vetted","at":1798689760446827,"call":"2.1","arguments":{"order":"G","cents":1200},"fingerprint":"8f65b979acf744be","key":"aa61870c76b8f6f57889888fbf24c006","gated":true},{"kind":"asked","at":1798689760446881,"call":"2.1","wait":"approval_fe46a877c3ef40df64b1d915","topic":"approval","details":{"approvers":["lead"],"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","defaults":["/cents"]},"expires_at":1798776160446766},{"kind":"parked","at":1798689760447350,"reason":"approval","until":1798776160446766}]');
INSERT INTO public.runkeel_journal VALUES (7, 0, 0, '[{"kind":"requested","at":1798689760611100,"request":{"tenant":"default","command_id":"64cef976-b492-408c-9835-034605db21b7","run_id":"parent","agent":"shop","input":[["clerk",{"task":"[[\"refund\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (12, 1, 1, '[{"kind":"started","at":1798689761293165,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689761293294,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689761348012,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689761348585,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":1457491001,"output_cap":4096}},{"kind":"reserved","at":1798689761348585,"model":"small","input_tokens":3490,"output_tokens":4096,"cost":11682000,"period":"2026-12","size":3426,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (11, 1, 1, '[{"kind":"started","at":1798689761230069,"definition":"f37b265abbe703b1"},{"kind":"stateopened","at":1798689761230223,"state":{"city":null},"shape":"3db65d90f25a5226"},{"kind":"checked","at":1798689761290067,"stage":"input","verdict":"pass"},{"kind":"refused","command":"","code":"","message":"","at":1798689761290649,"ids":{"form":"7353e50c5c8c5b8bee80","checksum":3218556632,"output_cap":4096}},{"kind":"reserved","at":1798689761290649,"model":"small","input_tokens":3488,"output_tokens":4096,"cost":11680000,"period":"2026-12","size":3424,"shape":1142534722}]');
INSERT INTO public.runkeel_journal VALUES (9, 0, 0, '[{"kind":"requested","at":1798689760953716,"request":{"tenant":"default","command_id":"4e6be10e-8e3f-4ec4-9dae-172c69dc5f35","run_id":"delayed","agent":"shop","input":[],"not_before":1798691560953006}}]');
INSERT INTO public.runkeel_keys VALUES ('default', 'refund', '66804d12743756eb85fb3115e558e09a', 'ed74ff7c19f588a222062eff608e97ad332df855d0e03750f306a74b98d78c92', 1, '1.1', '"refund F: done"', 0);
INSERT INTO public.runkeel_request_forms VALUES ('7353e50c5c8c5b8bee80', '{"api":"responses","head":["{\"model\":\"small\",\"store\":false,\"instructions\":\"Give your final answer as JSON alone, matching this JSON Schema:\\n{\\\"properties\\\":{\\\"results\\\":{\\\"items\\\":{\\\"type\\\":\\\"string\\\"},\\\"type\\\":\\\"array\\\"},\\\"turns\\\":{\\\"type\\\":\\\"integer\\\"},\\\"knows_oslo\\\":{\\\"type\\\":\\\"boolean\\\"}},\\\"required\\\":[\\\"results\\\",\\\"turns\\\",\\\"knows_oslo\\\"],\\\"title\\\":\\\"Seen\\\",\\\"type\\\":\\\"object\\\"}\",\"tools\":[{\"type\":\"function\",\"name\":\"look\",\"description\":\"Look up an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"mail\",\"description\":\"Write to the customer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"charge\",\"description\":\"Charge the customer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"refund\",\"description\":\"Refund an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"},\"cents\":{\"default\":1200,\"type\":\"integer\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"write_file\",\"description\":\"Write a text file in this run''s workspace, where the caller can fetch it.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"path\":{\"type\":\"string\",\"description\":\"A relative path, such as report.md.\"},\"content\":{\"type\":\"string\"},\"append\":{\"default\":false,\"type\":\"boolean\",\"description\":\"Add to the end of the file, rather than replace it.\"}},\"required\":[\"path\",\"content\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"read_file\",\"description\":\"Read a file of this run''s workspace.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"path\":{\"type\":\"string\"},\"offset\":{\"default\":0,\"minimum\":0,\"type\":\"integer\",\"description\":\"How many characters to skip.\"}},\"required\":[\"path\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"list_files\",\"description\":\"List the files of this run''s workspace, with their sizes in bytes.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{},\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"clerk\",\"description\":\"Delegate a task to the clerk agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"},\"strict\":false},{\"type\":\"function\",\"name\":\"remember\",\"description\":\"Record facts as soon as you learn them. Give only the fields that change.\",\"parameters\":{\"type\":\"object\",\"properties\":{\"city\":{\"anyOf\":[{\"type\":\"string\"},{\"type\":\"null\"}]}},\"additionalProperties\":false},\"strict\":false},{\"type\":\"function\",\"name\":\"ask\",\"description\":\"Ask the person who made the request for something that is missing, and wait.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"question\":{\"minLength\":1,\"type\":\"string\",\"description\":\"One clear question.\"},\"schema\":{\"anyOf\":[{\"additionalProperties\":true,\"type\":\"object\"},{\"type\":\"null\"}],\"default\":null,\"description\":\"A JSON Schema that the answer must match, if free text will not do.\"}},\"required\":[\"question\"],\"type\":\"object\"},\"strict\":false}],\"input\":["],"hides_credentials":false,"author_id":"5a39dce4cfa7","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_output_tokens","asks_for_stream_usage":false}');
INSERT INTO public.runkeel_request_forms VALUES ('8e838bbb3243718e6be0', '{"api":"responses","head":["{\"model\":\"small\",\"store\":false,\"tools\":[{\"type\":\"function\",\"name\":\"refund\",\"description\":\"Refund an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"},\"cents\":{\"default\":1200,\"type\":\"integer\"}},\"required\":[\"order\"],\"type\":\"object\"},\"strict\":false}],\"input\":["],"hides_credentials":false,"author_id":"5a39dce4cfa7","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_output_tokens","asks_for_stream_usage":false}');
INSERT INTO public.runkeel_runs VALUES (1, 'default', 'finished', 'shop', '10aaba8990e66078e0d350c1ee87bd98', 2, 'completed', NULL, NULL, 'worker-6124cee2@0022', 2, 11, 1, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689752823762, 1798689757093754, NULL, 3, 2933000, NULL, 0, 1, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (2, 'default', 'failed', 'shop', '0c6322f938a2b50786c6e7ca65a8a874', 2, 'failed', NULL, NULL, 'worker-6124cee2@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689757376699, 1798689757739738, 'max_steps', 1, 872000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (3, 'default', 'turn-1', 'shop', '46982a281f5b7daa2b3f24b8c388978b', 2, 'completed', NULL, NULL, 'worker-6124cee2@0022', 1, 4, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798689758033052, 1798689758594589, NULL, 2, 1875000, NULL, 0, 0, 0, NULL, NULL, 1, NULL, 4, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (4, 'default', 'turn-2', 'shop', '84ba2cb8ce09829d40d2e5b2b06bf9de', 2, 'waiting', 'question', 1798776159407007, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798689759123154, NULL, NULL, 1, 1054000, NULL, 0, 0, 0, NULL, NULL, 2, NULL, NULL, 's', NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (5, 'default', 'turn-3', 'shop', 'd391809d51f9e1e3041497d5f47a1cda', 2, 'waiting', 'session', NULL, 'worker-6124cee2@0022', 1, 2, 0, 0, false, false, false, 's', NULL, NULL, NULL, NULL, 1798689759667910, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, 3, NULL, NULL, 's', NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (6, 'default', 'gated', 'shop', '88206b0e704fa680d6f53d5bbf43a1fd', 2, 'waiting', 'approval', 1798776160446766, 'worker-6124cee2@0022', 1, 6, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689760036288, NULL, NULL, 2, 1830000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (7, 'default', 'parent', 'shop', '2a35454c4604df3151f5d57018ef0a9f', 2, 'waiting', 'children', NULL, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689760611100, NULL, NULL, 1, 900000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (8, 'default', 'runkeel:child_9045dea1ba869f6d7a6d4348', 'clerk', '', 2, 'waiting', 'approval', 1798776160884213, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, 7, 7, NULL, 1798689760711864, NULL, NULL, 1, 113000, NULL, 0, 2, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (9, 'default', 'delayed', 'shop', '20632869b63bedb44d150bd40381754e', 1, 'waiting', 'not_before', 1798691560953006, 'worker-6124cee2@0022', 1, 2, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689760953716, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (10, 'default', 'in-model', 'shop', '1a261b952640f35c730595b7512da04a', 2, 'running', NULL, 1798689776183043, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689761141175, NULL, NULL, 1, 872000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (12, 'default', 'in-idempotent', 'shop', 'ca32bb1d82c2453c02da1c6c33b92a27', 2, 'running', NULL, 1798689776285000, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689761279118, NULL, NULL, 1, 875000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (11, 'default', 'in-write', 'shop', '105e8ef3ceccbe369fff360643d1b888', 2, 'running', NULL, 1798689776213739, 'worker-6124cee2@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689761207872, NULL, NULL, 1, 872000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_search_entries VALUES (1, '"refund, order: F, write_file, path: a.md, content: caf\u00e9"', '{166559285671875,247109488245000,181839574742431,249783131598539,31965210947564,73912390445837,236252548489621,218177516753629,231321917076958,1426132829823}');
INSERT INTO public.runkeel_search_entries VALUES (2, '"mail, order: L"', '{208893428363944,172692569260618,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (3, '"remember, city: Oslo"', '{97334278499608,117928701383472,143897560902996}');
INSERT INTO public.runkeel_search_entries VALUES (4, '"ask, question: When?"', '{190884120793592,52858129414820,180431332048020}');
INSERT INTO public.runkeel_search_entries VALUES (5, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (6, '"mail, order: G, refund, order: G"', '{247109488245000,172692569260618,166559285671875,90727940530250}');
INSERT INTO public.runkeel_search_entries VALUES (7, '"clerk, task: [[\"refund\", {\"order\": \"C\"}]]"', '{278123704489795,166559285671875,280414119467335,247109488245000,48360989815624}');
INSERT INTO public.runkeel_search_entries VALUES (8, '"[[\"refund\", {\"order\": \"C\"}]]"', '{247109488245000,166559285671875,280414119467335}');
INSERT INTO public.runkeel_search_entries VALUES (9, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (10, '"look, order: M"', '{124521481455064,32897954715441,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (11, '"mail, order: W"', '{155194319181545,172692569260618,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (12, '"charge, order: I"', '{104132816114419,166559285671875,52259174793327}');
INSERT INTO public.runkeel_sessions VALUES ('default', 's', '[3,0,4]', '{"city":"Oslo"}', '3db65d90f25a5226', 1798689759626630, NULL, NULL, 3, '{"shop":null}');
INSERT INTO public.runkeel_tool_names VALUES ('ask');
INSERT INTO public.runkeel_tool_names VALUES ('charge');
INSERT INTO public.runkeel_tool_names VALUES ('clerk');
INSERT INTO public.runkeel_tool_names VALUES ('list_files');
INSERT INTO public.runkeel_tool_names VALUES ('look');
INSERT INTO public.runkeel_tool_names VALUES ('mail');
INSERT INTO public.runkeel_tool_names VALUES ('read_file');
INSERT INTO public.runkeel_tool_names VALUES ('refund');
INSERT INTO public.runkeel_tool_names VALUES ('remember');
INSERT INTO public.runkeel_tool_names VALUES ('write_file');
INSERT INTO public.runkeel_version VALUES ('0022');
INSERT INTO public.runkeel_waits VALUES ('approval_22ef644135b66fc10217e759', 1, 'default', 'finished', 'shop', '1.1', 'approval', 'refund', '8f65b979acf744be', '{"approvers":["lead"],"tool":"refund","arguments":{"order":"F","cents":1200},"summary":"refund(order=\"F\", cents=1200)","defaults":["/cents"]}', 1798689753662451, 1798776153662361, 'approve', '{"kind":"settled","at":1798689756074700,"call":"1.1","wait":"approval_22ef644135b66fc10217e759","verdict":"approve","by":"lead","digest":"de5525e4065b77f45b8f105a62cdcdef","command_id":"db4d93b2-4071-4d73-a0b3-723a821d8ead"}');
INSERT INTO public.runkeel_waits VALUES ('question_5a1763f1a87af25c02790f19', 4, 'default', 'turn-2', 'shop', '1.1', 'question', 'ask', NULL, '{"question":"When?","schema":null}', 1798689759407453, 1798776159407007, NULL, NULL);
INSERT INTO public.runkeel_waits VALUES ('approval_fe46a877c3ef40df64b1d915', 6, 'default', 'gated', 'shop', '2.1', 'approval', 'refund', '8f65b979acf744be', '{"approvers":["lead"],"tool":"refund","arguments":{"order":"G","cents":1200},"summary":"refund(order=\"G\", cents=1200)","defaults":["/cents"]}', 1798689760446881, 1798776160446766, NULL, NULL);
INSERT INTO public.runkeel_waits VALUES ('approval_0c3420dd83ab134f357c2a39', 8, 'default', 'parent', 'clerk', '1.1', 'approval', 'refund', '8f65b979acf744be', '{"approvers":["lead"],"tool":"refund","arguments":{"order":"C","cents":1200},"summary":"refund(order=\"C\", cents=1200)","defaults":["/cents"]}', 1798689760884279, 1798776160884213, NULL, NULL);
SELECT pg_catalog.setval('public.runkeel_dead_letters_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_erasures_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_messages_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_outbox_id_seq', 8, true);
SELECT pg_catalog.setval('public.runkeel_pauses_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_runs_id_seq', 12, true);
SELECT pg_catalog.setval('public.runkeel_schedule_records_id_seq', 1, false);
ALTER TABLE ONLY public.runkeel_agents
    ADD CONSTRAINT runkeel_agents_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_bookmarks
    ADD CONSTRAINT runkeel_bookmarks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_budgets
    ADD CONSTRAINT runkeel_budgets_pkey PRIMARY KEY (period, tenant);
ALTER TABLE ONLY public.runkeel_charges
    ADD CONSTRAINT runkeel_charges_pkey PRIMARY KEY (at, run);
ALTER TABLE ONLY public.runkeel_completions
    ADD CONSTRAINT runkeel_completions_pkey PRIMARY KEY (tenant, idempotency_key);
ALTER TABLE ONLY public.runkeel_credits
    ADD CONSTRAINT runkeel_credits_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_damaged_pages
    ADD CONSTRAINT runkeel_damaged_pages_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY public.runkeel_dead_letters
    ADD CONSTRAINT runkeel_dead_letters_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.runkeel_deferred_calls
    ADD CONSTRAINT runkeel_deferred_calls_pkey PRIMARY KEY (run, call);
ALTER TABLE ONLY public.runkeel_erasing
    ADD CONSTRAINT runkeel_erasing_pkey PRIMARY KEY (erasure, run);
ALTER TABLE ONLY public.runkeel_erasures
    ADD CONSTRAINT runkeel_erasures_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.runkeel_facts
    ADD CONSTRAINT runkeel_facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_files
    ADD CONSTRAINT runkeel_files_pkey PRIMARY KEY (run, path);
ALTER TABLE ONLY public.runkeel_journal
    ADD CONSTRAINT runkeel_journal_pkey PRIMARY KEY (run, "position");
ALTER TABLE ONLY public.runkeel_keys
    ADD CONSTRAINT runkeel_keys_pkey PRIMARY KEY (tenant, tool, key);
ALTER TABLE ONLY public.runkeel_logins
    ADD CONSTRAINT runkeel_logins_pkey PRIMARY KEY (cookie_sha256);
ALTER TABLE ONLY public.runkeel_messages
    ADD CONSTRAINT runkeel_messages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_outages
    ADD CONSTRAINT runkeel_outages_pkey PRIMARY KEY (worker, line, agent);
ALTER TABLE ONLY public.runkeel_outbox
    ADD CONSTRAINT runkeel_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_pauses
    ADD CONSTRAINT runkeel_pauses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_price_corrections
    ADD CONSTRAINT runkeel_price_corrections_pkey PRIMARY KEY (price_id);
ALTER TABLE ONLY public.runkeel_request_forms
    ADD CONSTRAINT runkeel_request_forms_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_reused_keys
    ADD CONSTRAINT runkeel_reused_keys_pkey PRIMARY KEY (tenant, session_id, tool, key);
ALTER TABLE ONLY public.runkeel_runs
    ADD CONSTRAINT runkeel_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_schedule_records
    ADD CONSTRAINT runkeel_schedule_records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_schedule_sets
    ADD CONSTRAINT runkeel_schedule_sets_pkey PRIMARY KEY (agent, digest);
ALTER TABLE ONLY public.runkeel_schedules
    ADD CONSTRAINT runkeel_schedules_pkey PRIMARY KEY (tenant, name);
ALTER TABLE ONLY public.runkeel_search_entries
    ADD CONSTRAINT runkeel_search_entries_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.runkeel_sent_decisions
    ADD CONSTRAINT runkeel_sent_decisions_pkey PRIMARY KEY (command_id);
ALTER TABLE ONLY public.runkeel_served_versions
    ADD CONSTRAINT runkeel_served_versions_pkey PRIMARY KEY (agent, version);
ALTER TABLE ONLY public.runkeel_sessions
    ADD CONSTRAINT runkeel_sessions_pkey PRIMARY KEY (tenant, session_id);
ALTER TABLE ONLY public.runkeel_signals
    ADD CONSTRAINT runkeel_signals_pkey PRIMARY KEY (run, number);
ALTER TABLE ONLY public.runkeel_stray_attempts
    ADD CONSTRAINT runkeel_stray_attempts_pkey PRIMARY KEY (run, call, attempt);
ALTER TABLE ONLY public.runkeel_tool_lines
    ADD CONSTRAINT runkeel_tool_lines_pkey PRIMARY KEY (run, call);
ALTER TABLE ONLY public.runkeel_tool_names
    ADD CONSTRAINT runkeel_tool_names_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.runkeel_tool_places
    ADD CONSTRAINT runkeel_tool_places_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runkeel_upload_uses
    ADD CONSTRAINT runkeel_upload_uses_pkey PRIMARY KEY (run, url);
ALTER TABLE ONLY public.runkeel_uploads
    ADD CONSTRAINT runkeel_uploads_pkey PRIMARY KEY (url);
ALTER TABLE ONLY public.runkeel_version
    ADD CONSTRAINT runkeel_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.runkeel_waits
    ADD CONSTRAINT runkeel_waits_pkey PRIMARY KEY (id);
CREATE INDEX runkeel_charges_batch ON public.runkeel_charges USING btree (batch) WHERE (batch IS NOT NULL);
CREATE INDEX runkeel_completions_early ON public.runkeel_completions USING btree (tenant, early_since) WHERE (early_since IS NOT NULL);
CREATE UNIQUE INDEX runkeel_dead_letters_delivery ON public.runkeel_dead_letters USING btree (delivery);
CREATE INDEX runkeel_deferred_calls_order ON public.runkeel_deferred_calls USING btree (deferred_at, run, call);
CREATE UNIQUE INDEX runkeel_erasures_identity ON public.runkeel_erasures USING btree (identity);
CREATE INDEX runkeel_erasures_open ON public.runkeel_erasures USING btree (number) WHERE (finished_at IS NULL);
CREATE INDEX runkeel_keys_run ON public.runkeel_keys USING btree (run);
CREATE INDEX runkeel_messages_topic ON public.runkeel_messages USING btree (topic, due_at);
CREATE INDEX runkeel_pauses_in_force ON public.runkeel_pauses USING btree (id) WHERE (resumed_at IS NULL);
CREATE UNIQUE INDEX runkeel_pauses_name ON public.runkeel_pauses USING btree (tenant, pause_id);
CREATE INDEX runkeel_runs_agent_version ON public.runkeel_runs USING btree (agent_version, id) WHERE (agent_version IS NOT NULL);
CREATE INDEX runkeel_runs_batch ON public.runkeel_runs USING btree (batch, id) WHERE (batch IS NOT NULL);
CREATE INDEX runkeel_runs_cancelled ON public.runkeel_runs USING btree (owner) WHERE (cancelled AND (finished_at IS NULL));
CREATE INDEX runkeel_runs_created ON public.runkeel_runs USING btree (created_at);
CREATE INDEX runkeel_runs_deadline ON public.runkeel_runs USING btree (deadline) WHERE ((deadline IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX runkeel_runs_failed_calls ON public.runkeel_runs USING btree (id) WHERE (failed_tool_calls > 0);
CREATE INDEX runkeel_runs_finished ON public.runkeel_runs USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX runkeel_runs_kept ON public.runkeel_runs USING btree (finished_at) WHERE ((finished_at IS NOT NULL) AND (NOT erased));
CREATE UNIQUE INDEX runkeel_runs_name ON public.runkeel_runs USING btree (run_id, tenant);
CREATE INDEX runkeel_runs_pending_turns ON public.runkeel_runs USING btree (pending_in, tenant, turn) WHERE (pending_in IS NOT NULL);
CREATE INDEX runkeel_runs_queue ON public.runkeel_runs USING btree (tenant, agent, pin, priority DESC, precedence DESC, id) WHERE (status = 'queued'::text);
CREATE INDEX runkeel_runs_requester ON public.runkeel_runs USING btree (requested_by, tenant, id) WHERE (requested_by IS NOT NULL);
CREATE INDEX runkeel_runs_root ON public.runkeel_runs USING btree (root) WHERE (root IS NOT NULL);
CREATE INDEX runkeel_runs_session ON public.runkeel_runs USING btree (session_id, tenant, id) WHERE (session_id IS NOT NULL);
CREATE INDEX runkeel_runs_stopped ON public.runkeel_runs USING btree (tenant, id, code) WHERE (code IS NOT NULL);
CREATE INDEX runkeel_runs_subject ON public.runkeel_runs USING btree (data_subject) WHERE (data_subject IS NOT NULL);
CREATE INDEX runkeel_runs_tenant ON public.runkeel_runs USING btree (tenant, id, created_at, agent) WHERE (agent <> ''::text);
CREATE INDEX runkeel_runs_tenants_batches ON public.runkeel_runs USING btree (tenant, batch, id) WHERE ((batch IS NOT NULL) AND (parent IS NULL));
CREATE INDEX runkeel_runs_timers ON public.runkeel_runs USING btree (status, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX runkeel_runs_waiting ON public.runkeel_runs USING btree (waiting_on, agent) WHERE (waiting_on IS NOT NULL);
CREATE INDEX runkeel_runs_what_if_of ON public.runkeel_runs USING btree (what_if_of) WHERE (what_if_of IS NOT NULL);
CREATE INDEX runkeel_runs_what_if_session ON public.runkeel_runs USING btree (what_if_session) WHERE (what_if_session IS NOT NULL);
CREATE UNIQUE INDEX runkeel_schedule_records_identity ON public.runkeel_schedule_records USING btree (identity);
CREATE INDEX runkeel_schedule_records_name ON public.runkeel_schedule_records USING btree (tenant, name, id);
CREATE INDEX runkeel_schedules_next ON public.runkeel_schedules USING btree (next_at);
CREATE INDEX runkeel_search_entries_keywords ON public.runkeel_search_entries USING gin (keywords) WITH (gin_pending_list_limit='256');
CREATE INDEX runkeel_sent_decisions_run ON public.runkeel_sent_decisions USING btree (run);
CREATE INDEX runkeel_sent_decisions_unseen ON public.runkeel_sent_decisions USING btree (sender, sent_at) WHERE (seen_at IS NULL);
CREATE INDEX runkeel_sent_decisions_wait ON public.runkeel_sent_decisions USING btree (wait);
CREATE INDEX runkeel_tool_lines_kept ON public.runkeel_tool_lines USING btree (tool, kept_until) WHERE (kept_until IS NOT NULL);
CREATE INDEX runkeel_tool_lines_order ON public.runkeel_tool_lines USING btree (tool, tenant, rank, run, call) WHERE (kept_until IS NULL);
CREATE INDEX runkeel_tool_places_tool ON public.runkeel_tool_places USING btree (tool);
CREATE INDEX runkeel_upload_uses_url ON public.runkeel_upload_uses USING btree (url);
CREATE INDEX runkeel_uploads_recent ON public.runkeel_uploads USING btree (recent_since) WHERE (recent_since IS NOT NULL);
CREATE INDEX runkeel_uploads_requester ON public.runkeel_uploads USING btree (requested_by, tenant) WHERE (recent_since IS NOT NULL);
CREATE INDEX runkeel_uploads_subject ON public.runkeel_uploads USING btree (data_subject) WHERE (data_subject IS NOT NULL);
CREATE INDEX runkeel_waits_open ON public.runkeel_waits USING btree (asked_at, agent, topic) WHERE (verdict IS NULL);
CREATE INDEX runkeel_waits_run ON public.runkeel_waits USING btree (run);
