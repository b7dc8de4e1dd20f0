-- {"decision": {"command_id": "second-yes", "run_id": "voted", "approval_id": "approval_d2365700391629714bca9dd0", "verdict": "approve", "by": "bob"}, "pause_id": "0cfb12b8aa3e", "upload": "upload:b1941b2f6636ed59f32d7b16713876c2", "cookie": "runkeel-8000=75e3bf49d2df7f0173dbd7cd4f5a08558dd26af82b4aa0f5", "keys": {"export D": "09e08da689e488e3ad879ed954fb0796", "export never": "54d803b159f3d133b58a1ba7353e6b19", "export C": "8586a4705b49239f09a8427f12b8a555", "remind 1": "f9fd557cb4058ba24bd83b9ada3ccb68", "export I": "11a46000704b1e46f31dc73c8f273ee8", "export P": "9d211f52e8b11ca38176b6fe74a7dcb6", "ship B": "64f1cc34f61806b1edda604078fd8baa", "export U": "577e262c9fac32f07ed96a1b06540a7d", "export E": "aafe3dfe6838003985a2d460dc0e3e4e", "label 1": "cb425471b2420341460f9ac219400034"}, "at": 1798689835565988}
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
INSERT INTO public.runkeel_agents VALUES ('courier', '2bb17de5df949b6f', true, 1798689820171883, '0022', '{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}', 1798689820048845);
INSERT INTO public.runkeel_agents VALUES ('desk', '5f082ce0439d7546', true, 1798689820177746, '0022', '{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3},"v1":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3},"v2":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}', 1798689820082863);
INSERT INTO public.runkeel_agents VALUES ('on-a-model-that-is-busy', 'f95d1196a3daa99d', true, 1798689820180739, '0022', '{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}', 1798689820107986);
INSERT INTO public.runkeel_agents VALUES ('on-a-model-that-is-down', '25dcb4d0d7164901', true, 1798689820183728, '0022', '{"":{"max_steps":10,"max_repeats":3,"max_children":20,"max_depth":3}}', 1798689820122771);
INSERT INTO public.runkeel_budgets VALUES ('2026-12', 'default', 100000000000, 15130000, 19399000, NULL, 0, 'desk', false, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689821766722, 1, 'default', 'desk', 'small', 1, 545, 0, 6, 557000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689822419235, 2, 'default', 'desk', 'small', 1, 546, 0, 7, 560000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689822834701, 3, 'default', 'desk', 'small', 1, 556, 0, 14, 584000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689822850479, 4, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689822920224, 5, 'default', 'courier', 'small', 1, 87, 0, 6, 99000, false, '2026-12', NULL, NULL, NULL);
INSERT INTO public.runkeel_charges VALUES (1798689823047492, 6, 'default', 'desk', 'small', 1, 545, 0, 6, 557000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689823175739, 7, 'default', 'desk', 'small', 1, 545, 0, 5, 555000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689823342328, 8, 'default', 'desk', 'small', 1, 545, 0, 6, 557000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689824123420, 8, 'default', 'desk', 'small', 1, 599, 0, 31, 661000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689824203960, 9, 'default', 'desk', 'small', 1, 545, 0, 6, 557000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689824539677, 11, 'default', 'desk', 'small', 1, 537, 0, 27, 591000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689824663250, 12, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689824980332, 13, 'default', 'desk', 'small', 1, 617, 0, 6, 629000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689825464080, 15, 'default', 'desk', 'small', 1, 546, 0, 6, 558000, false, '2026-12', NULL, NULL, 'v2');
INSERT INTO public.runkeel_charges VALUES (1798689825611448, 16, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, 'night', 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689825645739, 16, 'default', 'desk', 'small', 1, 598, 0, 30, 658000, false, '2026-12', NULL, 'night', 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689825749325, 17, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, 'night', 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689825929576, 18, 'default', 'desk', 'small', 1, 546, 0, 5, 556000, false, '2026-12', NULL, NULL, 'v2');
INSERT INTO public.runkeel_charges VALUES (1798689825948459, 18, 'default', 'desk', 'small', 1, 608, 0, 40, 688000, false, '2026-12', NULL, NULL, 'v2');
INSERT INTO public.runkeel_charges VALUES (1798689826075870, 19, 'default', 'desk', 'small', 1, 537, 0, 27, 591000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689826202422, 20, 'default', 'desk', 'small', 1, 537, 0, 27, 591000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689826588648, 21, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689827018513, 22, 'default', 'desk', 'small', 1, 544, 0, 5, 554000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689827217299, 23, 'default', 'desk', 'small', 1, 578, 0, 6, 590000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689831998702, 34, 'default', 'desk', 'small', 1, 545, 0, 6, 557000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689831698040, 33, 'default', 'desk', 'small', 1, 545, 0, 5, 555000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_charges VALUES (1798689833062324, 36, 'default', 'desk', 'small', 1, 545, 0, 5, 555000, false, '2026-12', NULL, NULL, 'v1');
INSERT INTO public.runkeel_completions VALUES ('default', '09e08da689e488e3ad879ed954fb0796', 1, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', '54d803b159f3d133b58a1ba7353e6b19', 2, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', '8586a4705b49239f09a8427f12b8a555', 5, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', '11a46000704b1e46f31dc73c8f273ee8', 13, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', '9d211f52e8b11ca38176b6fe74a7dcb6', 15, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', '577e262c9fac32f07ed96a1b06540a7d', 23, '1.1', NULL, NULL, NULL);
INSERT INTO public.runkeel_completions VALUES ('default', 'aafe3dfe6838003985a2d460dc0e3e4e', NULL, NULL, '7f8d047bcada6c0aad5744221c7f260b', '{"tenant":"default","command_id":"d73038b7-3573-44e3-8af7-9c3ab3728c05","idempotency_key":"aafe3dfe6838003985a2d460dc0e3e4e","result":"export E: early"}', 1798689834086861);
INSERT INTO public.runkeel_deferred_calls VALUES (1, '1.1', 'default', 'export', '09e08da689e488e3ad879ed954fb0796', 1798689822026221, 1798776222026158);
INSERT INTO public.runkeel_deferred_calls VALUES (2, '1.1', 'default', 'export', '54d803b159f3d133b58a1ba7353e6b19', 1798689822612876, 1798691622612787);
INSERT INTO public.runkeel_deferred_calls VALUES (5, '1.1', 'default', 'export', '8586a4705b49239f09a8427f12b8a555', 1798689822937705, 1798776222937619);
INSERT INTO public.runkeel_deferred_calls VALUES (13, '1.1', 'default', 'export', '11a46000704b1e46f31dc73c8f273ee8', 1798689825053056, 1798776225052968);
INSERT INTO public.runkeel_deferred_calls VALUES (15, '1.1', 'default', 'export', '9d211f52e8b11ca38176b6fe74a7dcb6', 1798689825477944, 1798776225477890);
INSERT INTO public.runkeel_deferred_calls VALUES (23, '1.1', 'default', 'export', '577e262c9fac32f07ed96a1b06540a7d', 1798689827231333, 1798776227231277);
INSERT INTO public.runkeel_erasures VALUES (1, 'f1fd7072c5d10f41f6afb6b1b5bc964b', 'ann', NULL, '{"runs":1,"files":0}', 1798689826305656, 1798689826515979);
INSERT INTO public.runkeel_facts VALUES ('oldest_reader', '0001');
INSERT INTO public.runkeel_facts VALUES ('namespace', 'runkeel');
INSERT INTO public.runkeel_journal VALUES (1, 0, 0, '[{"kind":"requested","at":1798689820550522,"request":{"tenant":"default","command_id":"14595e44-91d1-4d9c-86fd-d2174c47a89e","run_id":"deferred","agent":"desk","input":[["export",{"order":"D"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (1, 1, 1, '[{"kind":"resumed","at":1798689821404786,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689821405039,"ids":{"kind":"versioned","at":1798689821405039,"agent_version":"v1"}},{"kind":"started","at":1798689821405066,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689821415148,"ids":{"kind":"instructed","at":1798689821415148,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689821513001,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3324158112,"output_cap":4096}},{"kind":"reserved","at":1798689821513001,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (1, 2, 1, '[{"kind":"replied","at":1798689821766722,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","export","{\"order\": \"D\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689821767164,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689821767164,"call":"1.1","arguments":{"order":"D"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689821767304,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (1, 3, 1, '[{"kind":"asked","at":1798689822026221,"call":"1.1","wait":"deferred_58bfddeb758d49abed70ed47","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"09e08da689e488e3ad879ed954fb0796"},"expires_at":1798776222026158}]');
INSERT INTO public.runkeel_journal VALUES (1, 4, 1, '[{"kind":"parked","at":1798689822094571,"reason":"deferred","until":1798776222026158}]');
INSERT INTO public.runkeel_journal VALUES (2, 0, 0, '[{"kind":"requested","at":1798689822257572,"request":{"tenant":"default","command_id":"b71966f9-b80f-4a7d-ae9d-262ba3177e75","run_id":"deferred-in-vain","agent":"desk","input":[["export",{"order":"never"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (2, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689822276310,"ids":{"kind":"versioned","at":1798689822276310,"agent_version":"v1"}},{"kind":"started","at":1798689822276365,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689822298099,"ids":{"kind":"instructed","at":1798689822298099,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689822298623,"ids":{"form":"fe740605fdb4aeaabae8","checksum":872440052,"output_cap":4096}},{"kind":"reserved","at":1798689822298623,"model":"small","input_tokens":2229,"output_tokens":4096,"cost":10421000,"period":"2026-12","size":2165,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (2, 2, 1, '[{"kind":"replied","at":1798689822419235,"model":"small","input_tokens":546,"output_tokens":7,"cost":560000,"calls":[["call_0_0","export","{\"order\": \"never\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689822419576,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689822419576,"call":"1.1","arguments":{"order":"never"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689822419676,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (2, 3, 1, '[{"kind":"asked","at":1798689822612876,"call":"1.1","wait":"deferred_30e9b53d8425d1ae45333f17","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"54d803b159f3d133b58a1ba7353e6b19"},"expires_at":1798691622612787}]');
INSERT INTO public.runkeel_journal VALUES (2, 4, 1, '[{"kind":"parked","at":1798689822670080,"reason":"deferred","until":1798691622612787}]');
INSERT INTO public.runkeel_journal VALUES (3, 0, 0, '[{"kind":"requested","at":1798689822739616,"request":{"tenant":"default","command_id":"363e48f6-3bba-4756-9820-11b9eb3c2dca","run_id":"deferred-in-child","agent":"desk","input":[["courier",{"task":"[[\"export\", {\"order\": \"C\"}]]"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (4, 0, 0, '[{"kind":"requested","at":1798689822753333,"request":{"tenant":"default","command_id":"0b9df800-265c-447c-8bfd-3c2f7708520b","run_id":"short-sleep","agent":"desk","input":[["wait",{"minutes":30}]]}}]');
INSERT INTO public.runkeel_journal VALUES (3, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689822752637,"ids":{"kind":"versioned","at":1798689822752637,"agent_version":"v1"}},{"kind":"started","at":1798689822752672,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689822754241,"ids":{"kind":"instructed","at":1798689822754241,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689822757974,"ids":{"form":"fe740605fdb4aeaabae8","checksum":254972133,"output_cap":4096}},{"kind":"reserved","at":1798689822757974,"model":"small","input_tokens":2270,"output_tokens":4096,"cost":10462000,"period":"2026-12","size":2206,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (4, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689822765055,"ids":{"kind":"versioned","at":1798689822765055,"agent_version":"v1"}},{"kind":"started","at":1798689822765079,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689822768605,"ids":{"kind":"instructed","at":1798689822768605,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689822768979,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2183887771,"output_cap":4096}},{"kind":"reserved","at":1798689822768979,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (3, 2, 1, '[{"kind":"replied","at":1798689822834701,"model":"small","input_tokens":556,"output_tokens":14,"cost":584000,"calls":[["call_0_0","courier","{\"task\": \"[[\\\"export\\\", {\\\"order\\\": \\\"C\\\"}]]\"}","local"]]},{"kind":"spawned","at":1798689822835043,"call":"1.1","request":{"tenant":"default","run_id":"runkeel:child_af5ce572d80c1f7c5cea00c2","agent":"courier","input":"[[\"export\", {\"order\": \"C\"}]]","limits":{"max_depth":2}}},{"kind":"parked","at":1798689822835309,"reason":"children"}]');
INSERT INTO public.runkeel_journal VALUES (5, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689822835043,"ids":{"root_digest":"d56022d1b986a9d0da4f25d500d1453c"}},{"kind":"requested","at":1798689822835043,"request":{"tenant":"default","run_id":"runkeel:child_af5ce572d80c1f7c5cea00c2","agent":"courier","input":"[[\"export\", {\"order\": \"C\"}]]","limits":{"max_depth":2}},"parent":{"id":3,"run_id":"deferred-in-child","call":"1.1","root":3,"root_run_id":"deferred-in-child"}}]');
INSERT INTO public.runkeel_journal VALUES (5, 1, 1, '[{"kind":"resumed","at":1798689822908386,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"started","at":1798689822908632,"definition":"2bb17de5df949b6f"},{"kind":"refused","command":"","code":"","message":"","at":1798689822909240,"ids":{"form":"d065931ea32e4b79daff","checksum":3437734329,"output_cap":4096}},{"kind":"reserved","at":1798689822909240,"model":"small","input_tokens":395,"output_tokens":4096,"cost":8587000,"period":"2026-12","size":331,"shape":3073845827}]');
INSERT INTO public.runkeel_journal VALUES (4, 2, 1, '[{"kind":"replied","at":1798689822850479,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","wait","{\"minutes\": 30}","read"]]},{"kind":"asked","at":1798689822854727,"call":"1.1","wait":"sleep_1b3539590987ed2a18962ca5","topic":"sleep","details":{"has_effect":false,"result":"awake"},"expires_at":1798691622854669},{"kind":"parked","at":1798689822854859,"reason":"sleep","until":1798691622854669}]');
INSERT INTO public.runkeel_journal VALUES (5, 4, 1, '[{"kind":"parked","at":1798689822975278,"reason":"deferred","until":1798776222937619}]');
INSERT INTO public.runkeel_journal VALUES (5, 2, 1, '[{"kind":"replied","at":1798689822920224,"model":"small","input_tokens":87,"output_tokens":6,"cost":99000,"calls":[["call_0_0","export","{\"order\": \"C\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689822920548,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689822920548,"call":"1.1","arguments":{"order":"C"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689822920650,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (6, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689823015713,"ids":{"kind":"versioned","at":1798689823015713,"agent_version":"v1"}},{"kind":"started","at":1798689823015745,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689823026404,"ids":{"kind":"instructed","at":1798689823026404,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689823026923,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2552820588,"output_cap":4096}},{"kind":"reserved","at":1798689823026923,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (7, 2, 1, '[{"kind":"replied","at":1798689823175739,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","quote","{\"order\": \"Q\"}","read"]]},{"kind":"stumbled","at":1798689823183663,"call":"1.1","reason":"retryable","message":"today''s prices are not out yet","retry_at":1798689823545842},{"kind":"refused","command":"","code":"","message":"","at":1798689823183704,"ids":{"kind":"heldback","at":1798689823183704,"call":"1.1","until":1798691623280025}},{"kind":"parked","at":1798689823183818,"reason":"backoff","until":1798691623280025}]');
INSERT INTO public.runkeel_journal VALUES (9, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689824165581,"ids":{"kind":"versioned","at":1798689824165581,"agent_version":"v1"}},{"kind":"started","at":1798689824165611,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689824172204,"ids":{"kind":"instructed","at":1798689824172204,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689824172638,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4288888685,"output_cap":4096}},{"kind":"reserved","at":1798689824172638,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (10, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689824373980,"ids":{"joins_later":true}},{"kind":"requested","at":1798689824373980,"request":{"tenant":"default","command_id":"112df04b-fb63-4b58-9c8c-45945e571285","run_id":"late","agent":"desk","input":[],"session_id":"late","not_before":1798691624350881},"awaits_turn":true}]');
INSERT INTO public.runkeel_journal VALUES (12, 0, 0, '[{"kind":"requested","at":1798689824622759,"request":{"tenant":"default","command_id":"49ac0fc9-4a1e-458b-a683-683970784986","run_id":"interrupted","agent":"desk","input":[["pay",{"order":"I"}]],"session_id":"chat"}}]');
INSERT INTO public.runkeel_journal VALUES (14, 0, 0, '[{"kind":"requested","at":1798689825189610,"request":{"tenant":"default","command_id":"f8ed9f9c-5f70-429b-9343-3d89ffa1f323","run_id":"queued-turn","agent":"desk","input":[],"session_id":"chat"},"awaits_turn":true}]');
INSERT INTO public.runkeel_journal VALUES (16, 3, 1, '[{"kind":"resulted","at":1798689825629179,"call":"1.1","outcome":"done","content":"ship B: done","seconds":0.0001}]');
INSERT INTO public.runkeel_journal VALUES (17, 2, 1, '[{"kind":"replied","at":1798689825749325,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","book","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689825750100,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689825750100,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689825750217,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (21, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689826526040,"ids":{"requested_by":"cem"}},{"kind":"requested","at":1798689826526040,"request":{"tenant":"default","command_id":"ae359d13-a6e1-4dfb-b234-04cee0205e56","run_id":"voted","agent":"desk","input":[["pay",{"order":"V"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (23, 2, 1, '[{"kind":"replied","at":1798689827217299,"model":"small","input_tokens":578,"output_tokens":6,"cost":590000,"calls":[["call_0_0","export","{\"order\": \"U\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689827217688,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689827217688,"call":"1.1","arguments":{"order":"U"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689827217818,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (24, 0, 0, '[{"kind":"requested","at":1798689827279124,"request":{"tenant":"default","command_id":"2b03a3dc-adea-4c19-b77c-33b12dba074b","run_id":"outage-0","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (28, 0, 0, '[{"kind":"requested","at":1798689827338608,"request":{"tenant":"default","command_id":"59a3ea98-1d74-457e-b8a7-70fc691f9153","run_id":"outage-4","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (29, 4, 2, '[{"kind":"refused","command":"","code":"","message":"","at":1798689829376260,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689829376260,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689829376254},{"kind":"refused","command":"","code":"","message":"","at":1798689829376433,"ids":{"kind":"delayed","at":1798689829376433,"reason":"outage","until":1798689830104928,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689829437068,"reason":"outage:0f825464b8c4","until":1798689849376433}]');
INSERT INTO public.runkeel_journal VALUES (32, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689830609046,"ids":{"stream":true}},{"kind":"requested","at":1798689830609046,"request":{"tenant":"default","command_id":"e14a933c-18a4-41e7-814d-7f4b756698d9","run_id":"streamed","agent":"desk","input":[],"reply_to":"reader"}}]');
INSERT INTO public.runkeel_journal VALUES (34, 2, 1, '[{"kind":"replied","at":1798689831998702,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","export","{\"order\": \"E\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689831999085,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689831999085,"call":"1.1","arguments":{"order":"E"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689831999201,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (26, 5, 3, '[{"kind":"refused","command":"","code":"","message":"","at":1798689832836445,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689832836445,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689832836438},{"kind":"refused","command":"","code":"","message":"","at":1798689832844633,"ids":{"kind":"delayed","at":1798689832844633,"reason":"outage","until":1798689836293996,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689832844754,"reason":"outage:0f825464b8c4","until":1798689852844633}]');
INSERT INTO public.runkeel_journal VALUES (5, 3, 1, '[{"kind":"asked","at":1798689822937705,"call":"1.1","wait":"deferred_5ed2c6115618e3990a9004bc","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"8586a4705b49239f09a8427f12b8a555"},"expires_at":1798776222937619}]');
INSERT INTO public.runkeel_journal VALUES (6, 2, 1, '[{"kind":"replied","at":1798689823047492,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","wait","{\"minutes\": 1440}","read"]]},{"kind":"asked","at":1798689823054177,"call":"1.1","wait":"sleep_c85cc137cefaccf9c148d623","topic":"sleep","details":{"has_effect":false,"result":"awake"},"expires_at":1798776223054115},{"kind":"parked","at":1798689823054308,"reason":"sleep","until":1798776223054115}]');
INSERT INTO public.runkeel_journal VALUES (8, 2, 1, '[{"kind":"replied","at":1798689823342328,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","remind","{\"order\": \"1\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689823342699,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689823342699,"call":"1.1","arguments":{"order":"1"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689824028535,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (11, 2, 1, '[{"kind":"replied","at":1798689824539677,"model":"small","input_tokens":537,"output_tokens":27,"cost":591000,"text":"This is all that I have seen: {\"results\": [], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689824539818,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (17, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825730103,"ids":{"kind":"versioned","at":1798689825730103,"agent_version":"v1"}},{"kind":"started","at":1798689825730133,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689825732005,"ids":{"kind":"instructed","at":1798689825732005,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689825732419,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3441351128,"output_cap":4096}},{"kind":"reserved","at":1798689825732419,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (23, 3, 1, '[{"kind":"asked","at":1798689827231333,"call":"1.1","wait":"deferred_40d38d727201923e1f53d06e","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"577e262c9fac32f07ed96a1b06540a7d"},"expires_at":1798776227231277}]');
INSERT INTO public.runkeel_journal VALUES (24, 1, 1, '[{"kind":"started","at":1798689827286035,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827286622,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827286622,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (25, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827359637,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827359637,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827746735},{"kind":"parked","at":1798689827359758,"reason":"backoff","until":1798689827746735}]');
INSERT INTO public.runkeel_journal VALUES (28, 1, 1, '[{"kind":"started","at":1798689827370380,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827370800,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827370800,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (27, 1, 1, '[{"kind":"started","at":1798689827337243,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827337693,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827337693,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (29, 3, 2, '[{"kind":"resumed","at":1798689829166807,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689829225564,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689829225564,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO public.runkeel_journal VALUES (31, 0, 0, '[{"kind":"requested","at":1798689830422837,"request":{"tenant":"default","command_id":"17ae3fd5-25fa-4d28-bf17-490b8a286540","run_id":"rate-limited","agent":"on-a-model-that-is-busy","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (34, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689831607599,"ids":{"kind":"versioned","at":1798689831607599,"agent_version":"v1"}},{"kind":"started","at":1798689831607638,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689831646391,"ids":{"kind":"instructed","at":1798689831646391,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689831646943,"ids":{"form":"fe740605fdb4aeaabae8","checksum":176726078,"output_cap":4096}},{"kind":"reserved","at":1798689831646943,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (36, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689832868925,"ids":{"kind":"versioned","at":1798689832868925,"agent_version":"v1"}},{"kind":"started","at":1798689832868958,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689832953310,"ids":{"kind":"instructed","at":1798689832953310,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689832953836,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3350657999,"output_cap":4096}},{"kind":"reserved","at":1798689832953836,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (6, 0, 0, '[{"kind":"requested","at":1798689823004786,"request":{"tenant":"default","command_id":"35885f9a-0c6c-4250-b89f-65580dad7035","run_id":"long-sleep","agent":"desk","input":[["wait",{"minutes":1440}]]}}]');
INSERT INTO public.runkeel_journal VALUES (7, 0, 0, '[{"kind":"requested","at":1798689823118609,"request":{"tenant":"default","command_id":"8f67e54d-b562-4fa0-b4df-b86ba0110a29","run_id":"backing-off","agent":"desk","input":[["quote",{"order":"Q"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (8, 4, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689824091946,"ids":{"form":"fe740605fdb4aeaabae8","checksum":673760925,"output_cap":4096}},{"kind":"reserved","at":1798689824091946,"model":"small","input_tokens":827,"output_tokens":4096,"cost":9019000,"period":"2026-12","size":2379,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (13, 2, 2, '[{"kind":"resumed","at":1798689824908302,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"turncame","at":1798689824914777},{"kind":"refused","command":"","code":"","message":"","at":1798689824924107,"ids":{"kind":"versioned","at":1798689824924107,"agent_version":"v1","is_the_sessions":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689824951688,"ids":{"session_versions":{"desk":"v1"},"earlier":[12,0,3]}},{"kind":"started","at":1798689824951688,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689824958741,"ids":{"kind":"instructed","at":1798689824958741,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689824959277,"ids":{"form":"fe740605fdb4aeaabae8","checksum":544498405,"output_cap":4096}},{"kind":"reserved","at":1798689824959277,"model":"small","input_tokens":2515,"output_tokens":4096,"cost":10707000,"period":"2026-12","size":2451,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (15, 1, 1, '[{"kind":"resumed","at":1798689825351811,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"started","at":1798689825362124,"definition":"ae4000aecf6be68c"},{"kind":"refused","command":"","code":"","message":"","at":1798689825398161,"ids":{"form":"70bdc5514e64e5355509","checksum":1054056305,"output_cap":4096}},{"kind":"reserved","at":1798689825398161,"model":"small","input_tokens":2231,"output_tokens":4096,"cost":10423000,"period":"2026-12","size":2167,"shape":1233140660}]');
INSERT INTO public.runkeel_journal VALUES (16, 2, 1, '[{"kind":"replied","at":1798689825611448,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689825612731,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689825612731,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689825612856,"call":"1.1","effect":"write"}]');
INSERT INTO public.runkeel_journal VALUES (23, 1, 1, '[{"kind":"resumed","at":1798689827164661,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689827164925,"ids":{"kind":"versioned","at":1798689827164925,"agent_version":"v1"}},{"kind":"started","at":1798689827164953,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689827176826,"ids":{"kind":"instructed","at":1798689827176826,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689827189832,"ids":{"form":"fe740605fdb4aeaabae8","checksum":3531859502,"output_cap":4096,"filled":[0]}},{"kind":"reserved","at":1798689827189832,"model":"small","input_tokens":3312,"output_tokens":4096,"cost":11504000,"period":"2026-12","size":3248,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (28, 4, 2, '[{"kind":"refused","command":"","code":"","message":"","at":1798689828058979,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689828058979,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689828058973},{"kind":"refused","command":"","code":"","message":"","at":1798689828059170,"ids":{"kind":"delayed","at":1798689828059170,"reason":"outage","until":1798689828539570,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689828059232,"reason":"outage:0f825464b8c4","until":1798689848059170}]');
INSERT INTO public.runkeel_journal VALUES (25, 3, 2, '[{"kind":"resumed","at":1798689828502799,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689828503057,"ids":{"kind":"delayed","at":1798689828503057,"reason":"outage","until":1798689828539570,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689828503123,"reason":"outage:0f825464b8c4","until":1798689848503057}]');
INSERT INTO public.runkeel_journal VALUES (28, 5, 3, '[{"kind":"resumed","at":1798689830653068,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689830683064,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689830683064,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO public.runkeel_journal VALUES (33, 0, 0, '[{"kind":"requested","at":1798689831182008,"request":{"tenant":"default","command_id":"df1f46d6-3fac-4e38-a62a-6f37c6f1d9d4","run_id":"has-the-place","agent":"desk","input":[["label",{"order":"1"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (7, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689823130339,"ids":{"kind":"versioned","at":1798689823130339,"agent_version":"v1"}},{"kind":"started","at":1798689823130370,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689823138145,"ids":{"kind":"instructed","at":1798689823138145,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689823138597,"ids":{"form":"fe740605fdb4aeaabae8","checksum":2564158441,"output_cap":4096}},{"kind":"reserved","at":1798689823138597,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (8, 3, 1, '[{"kind":"resulted","at":1798689824060228,"call":"1.1","outcome":"done","content":"remind 1: done","seconds":0.0002}]');
INSERT INTO public.runkeel_journal VALUES (9, 2, 1, '[{"kind":"replied","at":1798689824203960,"model":"small","input_tokens":545,"output_tokens":6,"cost":557000,"calls":[["call_0_0","remind","{\"order\": \"2\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689824204355,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689824204355,"call":"1.1","arguments":{"order":"2"},"fingerprint":"57f9b11d0a224a98"},{"kind":"refused","command":"","code":"","message":"","at":1798689824279362,"ids":{"kind":"heldback","at":1798689824279362,"call":"1.1"}},{"kind":"parked","at":1798689824281917,"reason":"tool_limit"}]');
INSERT INTO public.runkeel_journal VALUES (14, 1, 1, '[{"kind":"resumed","at":1798689825275341,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"parked","at":1798689825275484,"reason":"session"}]');
INSERT INTO public.runkeel_journal VALUES (23, 4, 1, '[{"kind":"parked","at":1798689827242984,"reason":"deferred","until":1798776227231277}]');
INSERT INTO public.runkeel_journal VALUES (25, 1, 1, '[{"kind":"started","at":1798689827300427,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827302743,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827302743,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (28, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827438632,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827438632,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827438627},{"kind":"refused","command":"","code":"","message":"","at":1798689827438760,"ids":{"kind":"delayed","at":1798689827438760,"reason":"outage","until":1798689827696769,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689827438812,"reason":"outage:0f825464b8c4","until":1798689847438760}]');
INSERT INTO public.runkeel_journal VALUES (27, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827437810,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827437810,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827908636},{"kind":"parked","at":1798689827437907,"reason":"backoff","until":1798689827908636}]');
INSERT INTO public.runkeel_journal VALUES (30, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689829954126,"ids":{"excused":true}},{"kind":"modelfailed","at":1798689829954126,"model":"busy","reason":"rate_limit","message":"HTTP 429: a scripted error","retry_at":1798690430017850},{"kind":"parked","at":1798689829954266,"reason":"backoff","until":1798690430017850}]');
INSERT INTO public.runkeel_journal VALUES (33, 2, 1, '[{"kind":"replied","at":1798689831698040,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","label","{\"order\": \"1\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689831698464,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689831698464,"call":"1.1","arguments":{"order":"1"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689832519896,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (26, 4, 3, '[{"kind":"resumed","at":1798689832670027,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689832670581,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689832670581,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO public.runkeel_journal VALUES (8, 0, 0, '[{"kind":"requested","at":1798689823263872,"request":{"tenant":"default","command_id":"1bd0bf49-1f51-4b05-a2dc-0e48a4af6432","run_id":"within-rate","agent":"desk","input":[["remind",{"order":"1"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (8, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689823277137,"ids":{"kind":"versioned","at":1798689823277137,"agent_version":"v1"}},{"kind":"started","at":1798689823277170,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689823285898,"ids":{"kind":"instructed","at":1798689823285898,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689823286359,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1898723470,"output_cap":4096}},{"kind":"reserved","at":1798689823286359,"model":"small","input_tokens":2225,"output_tokens":4096,"cost":10417000,"period":"2026-12","size":2161,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (9, 0, 0, '[{"kind":"requested","at":1798689824158487,"request":{"tenant":"default","command_id":"71b0173f-fcc5-4f12-b4c2-fb841d6fd1fb","run_id":"beyond-rate","agent":"desk","input":[["remind",{"order":"2"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (12, 1, 1, '[{"kind":"resumed","at":1798689824644954,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689824647998,"ids":{"kind":"versioned","at":1798689824647998,"agent_version":"v1"}},{"kind":"started","at":1798689824648239,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689824651222,"ids":{"kind":"instructed","at":1798689824651222,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689824651640,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1547000498,"output_cap":4096}},{"kind":"reserved","at":1798689824651640,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (13, 5, 2, '[{"kind":"parked","at":1798689825099945,"reason":"deferred","until":1798776225052968}]');
INSERT INTO public.runkeel_journal VALUES (15, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825302276,"ids":{"agent_version":"v2"}},{"kind":"requested","at":1798689825302276,"request":{"tenant":"default","command_id":"2056af4d-67d5-4247-9723-d7bf30d1be6c","run_id":"pinned","agent":"desk","input":[["export",{"order":"P"}]],"session_id":"canary"}}]');
INSERT INTO public.runkeel_journal VALUES (15, 3, 1, '[{"kind":"asked","at":1798689825477944,"call":"1.1","wait":"deferred_2545e8a0608e3a504d202c12","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"9d211f52e8b11ca38176b6fe74a7dcb6"},"expires_at":1798776225477890}]');
INSERT INTO public.runkeel_journal VALUES (16, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825548886,"ids":{"kind":"versioned","at":1798689825548886,"agent_version":"v1"}},{"kind":"started","at":1798689825548926,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689825560787,"ids":{"kind":"instructed","at":1798689825560787,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689825561286,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689825561286,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (16, 5, 1, '[{"kind":"replied","at":1798689825645739,"model":"small","input_tokens":598,"output_tokens":30,"cost":658000,"text":"This is all that I have seen: {\"results\": [\"ship B: done\"], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689825645846,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (17, 3, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825762820,"ids":{"kind":"resulted","at":1798689825762820,"call":"1.1","outcome":"failed","content":"Error: the ledger is closed","fatal":"the ledger is closed","provisional":true}}]');
INSERT INTO public.runkeel_journal VALUES (17, 4, 1, '[{"kind":"stopped","at":1798689825773883,"code":"tool_failed","message":"the ledger is closed","retryable":true},{"kind":"finished","at":1798689825773933,"status":"failed"}]');
INSERT INTO public.runkeel_journal VALUES (19, 0, 0, '[{"kind":"requested","at":1798689826027188,"request":{"tenant":"default","run_id":"triggered","agent":"desk","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (19, 1, 1, '[{"kind":"resumed","at":1798689826054607,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689826054823,"ids":{"kind":"versioned","at":1798689826054823,"agent_version":"v1"}},{"kind":"started","at":1798689826054848,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689826056299,"ids":{"kind":"instructed","at":1798689826056299,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689826057219,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689826057219,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (19, 2, 1, '[{"kind":"replied","at":1798689826075870,"model":"small","input_tokens":537,"output_tokens":27,"cost":591000,"text":"This is all that I have seen: {\"results\": [], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689826075992,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (21, 2, 1, '[{"kind":"replied","at":1798689826588648,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","pay","{\"order\": \"V\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689826589122,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689826589122,"call":"1.1","arguments":{"order":"V"},"fingerprint":"a6fbbed312e62854","gated":true},{"kind":"asked","at":1798689826589145,"call":"1.1","wait":"approval_d2365700391629714bca9dd0","topic":"approval","details":{"approvers":["ann","bob","cem"],"quorum":2,"requested_by":"cem","tool":"pay","arguments":{"order":"V"},"summary":"pay(order=\"V\")","defaults":[]},"expires_at":1798776226589093},{"kind":"parked","at":1798689826589541,"reason":"approval","until":1798776226589093}]');
INSERT INTO public.runkeel_journal VALUES (21, 3, 2, '[{"kind":"resumed","at":1798689826759375,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689826764229,"ids":{"kind":"voted","at":1798689826764229,"call":"1.1","wait_id":"approval_d2365700391629714bca9dd0","by":"ann","missing":1,"digest":"bd637ce47cee30b79cfd6e46d0393e18","command_id":"deda0e55-62dd-44ad-94a6-8a72f96ab7d1"}},{"kind":"parked","at":1798689826764698,"reason":"approval","until":1798776226589093}]');
INSERT INTO public.runkeel_journal VALUES (22, 0, 0, '[{"kind":"requested","at":1798689826986319,"request":{"tenant":"default","command_id":"39c173b1-65f6-40c7-a7ee-1725e54491d0","run_id":"paused","agent":"desk","input":[["ship",{"order":"P"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (26, 1, 1, '[{"kind":"started","at":1798689827311390,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827311806,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827311806,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (8, 5, 1, '[{"kind":"replied","at":1798689824123420,"model":"small","input_tokens":599,"output_tokens":31,"cost":661000,"text":"This is all that I have seen: {\"results\": [\"remind 1: done\"], \"turns\": 1, \"instructions\": \"Be kind.\", \"has_file\": false}"},{"kind":"finished","at":1798689824123543,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (11, 0, 0, '[{"kind":"requested","at":1798689824399823,"request":{"tenant":"default","command_id":"248d5baf-b2af-4930-b547-67219705f1d5","run_id":"before-the-late","agent":"desk","input":[],"session_id":"late"}}]');
INSERT INTO public.runkeel_journal VALUES (11, 1, 1, '[{"kind":"resumed","at":1798689824465017,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689824491529,"ids":{"kind":"versioned","at":1798689824491529,"agent_version":"v1"}},{"kind":"started","at":1798689824491986,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689824497839,"ids":{"kind":"instructed","at":1798689824497839,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689824498301,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689824498301,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (12, 2, 1, '[{"kind":"replied","at":1798689824663250,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","pay","{\"order\": \"I\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689824663638,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689824663638,"call":"1.1","arguments":{"order":"I"},"fingerprint":"a6fbbed312e62854","gated":true},{"kind":"asked","at":1798689824663655,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","topic":"approval","details":{"approvers":["ann","bob","cem"],"quorum":2,"tool":"pay","arguments":{"order":"I"},"summary":"pay(order=\"I\")","defaults":[]},"expires_at":1798776224663612},{"kind":"parked","at":1798689824664004,"reason":"approval","until":1798776224663612}]');
INSERT INTO public.runkeel_journal VALUES (13, 3, 2, '[{"kind":"replied","at":1798689824980332,"model":"small","input_tokens":617,"output_tokens":6,"cost":629000,"calls":[["call_1_0","export","{\"order\": \"I\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689824993414,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689824993414,"call":"1.1","arguments":{"order":"I"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689824993562,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (18, 2, 1, '[{"kind":"replied","at":1798689825929576,"model":"small","input_tokens":546,"output_tokens":5,"cost":556000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689825929907,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689825929907,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"resulted","at":1798689825929999,"call":"1.1","outcome":"simulated","content":"[Dry run: ship was not run. Assume it worked.]"},{"kind":"refused","command":"","code":"","message":"","at":1798689825932338,"ids":{"form":"70bdc5514e64e5355509","checksum":1440073616,"output_cap":4096}},{"kind":"reserved","at":1798689825932338,"model":"small","input_tokens":858,"output_tokens":4096,"cost":9050000,"period":"2026-12","size":2413,"shape":1233140660}]');
INSERT INTO public.runkeel_journal VALUES (25, 0, 0, '[{"kind":"requested","at":1798689827288372,"request":{"tenant":"default","command_id":"3e23d889-c5a8-4e2c-b53b-66b0ffd92f8b","run_id":"outage-1","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (28, 3, 2, '[{"kind":"resumed","at":1798689827874582,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689827931480,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827931480,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336,"retry":"server_error"}]');
INSERT INTO public.runkeel_journal VALUES (30, 0, 0, '[{"kind":"requested","at":1798689829703132,"request":{"tenant":"default","command_id":"533d96a4-57e5-42fe-8644-da922e3a752f","run_id":"refused","agent":"on-a-model-that-is-busy","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (32, 1, 1, '[{"kind":"resumed","at":1798689830792051,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689830792300,"ids":{"kind":"versioned","at":1798689830792300,"agent_version":"v1"}},{"kind":"started","at":1798689830792327,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689830860410,"ids":{"kind":"instructed","at":1798689830860410,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689830861014,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4206695137,"output_cap":4096,"streamed":true}},{"kind":"reserved","at":1798689830861014,"model":"small","input_tokens":2193,"output_tokens":4096,"cost":10385000,"period":"2026-12","size":2129,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (10, 1, 1, '[{"kind":"resumed","at":1798689824418282,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"parked","at":1798689824418427,"reason":"not_before","until":1798691624350881}]');
INSERT INTO public.runkeel_journal VALUES (13, 1, 1, '[{"kind":"resumed","at":1798689824755317,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"parked","at":1798689824755461,"reason":"session"}]');
INSERT INTO public.runkeel_journal VALUES (15, 2, 1, '[{"kind":"replied","at":1798689825464080,"model":"small","input_tokens":546,"output_tokens":6,"cost":558000,"calls":[["call_0_0","export","{\"order\": \"P\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689825464423,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689825464423,"call":"1.1","arguments":{"order":"P"},"fingerprint":"915b3eb08aececb6"},{"kind":"began","at":1798689825464583,"call":"1.1","effect":"idempotent"}]');
INSERT INTO public.runkeel_journal VALUES (16, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825532581,"ids":{"priority":-5,"batch":"night"}},{"kind":"requested","at":1798689825532581,"request":{"tenant":"default","command_id":"71b59147-7b77-41e3-9b24-7106e7f41ddb","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (16, 4, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825632750,"ids":{"form":"fe740605fdb4aeaabae8","checksum":577775593,"output_cap":4096}},{"kind":"reserved","at":1798689825632750,"model":"small","input_tokens":822,"output_tokens":4096,"cost":9014000,"period":"2026-12","size":2373,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (18, 1, 1, '[{"kind":"resumed","at":1798689825919501,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689825919980,"ids":{"form":"70bdc5514e64e5355509","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689825919980,"model":"small","input_tokens":2229,"output_tokens":4096,"cost":10421000,"period":"2026-12","size":2165,"shape":1233140660}]');
INSERT INTO public.runkeel_journal VALUES (27, 0, 0, '[{"kind":"requested","at":1798689827313786,"request":{"tenant":"default","command_id":"ad1edad9-e2bb-4bc2-ba10-af5bfab67bd5","run_id":"outage-3","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (34, 0, 0, '[{"kind":"requested","at":1798689831347288,"request":{"tenant":"default","command_id":"e6b62771-e43a-4d85-82fd-afa809f3a985","run_id":"completed-early","agent":"desk","input":[["export",{"order":"E"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (13, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689824713216,"ids":{"on_busy":"interrupt"}},{"kind":"requested","at":1798689824713216,"request":{"tenant":"default","command_id":"113e61be-5dd5-4a1c-9d49-cd0a6a6eb9d8","run_id":"interrupting","agent":"desk","input":[["export",{"order":"I"}]],"session_id":"chat"},"awaits_turn":true}]');
INSERT INTO public.runkeel_journal VALUES (12, 3, 2, '[{"kind":"resumed","at":1798689824758245,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689824763560,"ids":{"interrupted_by":"interrupting"}},{"kind":"stopped","at":1798689824763560,"code":"interrupted","message":"a later message of its session interrupted it"},{"kind":"settled","at":1798689824763712,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","verdict":"withdrawn","comment":"the run is ending"},{"kind":"resulted","at":1798689824764044,"call":"1.1","outcome":"skipped","content":"Not run: the run ended first."},{"kind":"finished","at":1798689824764130,"status":"cancelled"}]');
INSERT INTO public.runkeel_journal VALUES (13, 4, 2, '[{"kind":"asked","at":1798689825053056,"call":"1.1","wait":"deferred_478cbae807121e6869a53c64","topic":"deferred","details":{"has_effect":true,"tool":"export","idempotency_key":"11a46000704b1e46f31dc73c8f273ee8"},"expires_at":1798776225052968}]');
INSERT INTO public.runkeel_journal VALUES (15, 4, 1, '[{"kind":"parked","at":1798689825500126,"reason":"deferred","until":1798776225477890}]');
INSERT INTO public.runkeel_journal VALUES (17, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825726900,"ids":{"priority":-5,"batch":"night"}},{"kind":"requested","at":1798689825726900,"request":{"tenant":"default","command_id":"53c576d6-98d7-43ab-b9b7-1f45392b4e66","run_id":"batch-fatal","agent":"desk","input":[["book",{"order":"B"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (18, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825532581,"ids":{"what_if_of":"batch-done"}},{"kind":"requested","at":1798689825532581,"request":{"tenant":"default","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]],"dry_run":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689825548886,"ids":{"kind":"versioned","at":1798689825548886,"agent_version":"v1"}},{"kind":"started","at":1798689825548926,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689825560787,"ids":{"kind":"instructed","at":1798689825560787,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689825869996,"ids":{"kind":"whatif","at":1798689825869996,"run_id":"what-if","command_id":"5b366ac7-9785-430b-b891-96e9edeef731","agent_version":"v2"}}]');
INSERT INTO public.runkeel_journal VALUES (18, 3, 1, '[{"kind":"replied","at":1798689825948459,"model":"small","input_tokens":608,"output_tokens":40,"cost":688000,"text":"This is all that I have seen: {\"results\": [\"[Dry run: ship was not run. Assume it worked.]\"], \"turns\": 1, \"instructions\": \"Be the canary.\", \"has_file\": false}"},{"kind":"finished","at":1798689825948842,"status":"completed"}]');
INSERT INTO public.runkeel_journal VALUES (21, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689826545873,"ids":{"kind":"versioned","at":1798689826545873,"agent_version":"v1"}},{"kind":"started","at":1798689826549710,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689826555416,"ids":{"kind":"instructed","at":1798689826555416,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689826570510,"ids":{"form":"fe740605fdb4aeaabae8","checksum":4188961077,"output_cap":4096}},{"kind":"reserved","at":1798689826570510,"model":"small","input_tokens":2222,"output_tokens":4096,"cost":10414000,"period":"2026-12","size":2158,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (22, 2, 1, '[{"kind":"replied","at":1798689827018513,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"P\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689827018878,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689827018878,"call":"1.1","arguments":{"order":"P"},"fingerprint":"57f9b11d0a224a98"},{"kind":"parked","at":1798689827018976,"reason":"pause:000000000001"}]');
INSERT INTO public.runkeel_journal VALUES (26, 0, 0, '[{"kind":"requested","at":1798689827303941,"request":{"tenant":"default","command_id":"b6b5fe52-c034-490a-ba75-b8be44ba8ba8","run_id":"outage-2","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (29, 0, 0, '[{"kind":"requested","at":1798689827371346,"request":{"tenant":"default","command_id":"6b612abb-2848-4b50-9a1d-03d82d5848e4","run_id":"outage-5","agent":"on-a-model-that-is-down","input":[]}}]');
INSERT INTO public.runkeel_journal VALUES (26, 3, 2, '[{"kind":"resumed","at":1798689828439844,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689828440079,"ids":{"kind":"delayed","at":1798689828440079,"reason":"outage","until":1798689828539570,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689828440138,"reason":"outage:0f825464b8c4","until":1798689848440079}]');
INSERT INTO public.runkeel_journal VALUES (24, 3, 2, '[{"kind":"resumed","at":1798689828440295,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689828440409,"ids":{"kind":"delayed","at":1798689828440409,"reason":"outage","until":1798689828539570,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689828440452,"reason":"outage:0f825464b8c4","until":1798689848440409}]');
INSERT INTO public.runkeel_journal VALUES (27, 3, 2, '[{"kind":"resumed","at":1798689828471289,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689828471506,"ids":{"kind":"delayed","at":1798689828471506,"reason":"outage","until":1798689828539570,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689828471583,"reason":"outage:0f825464b8c4","until":1798689848471506}]');
INSERT INTO public.runkeel_journal VALUES (22, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689826995456,"ids":{"kind":"versioned","at":1798689826995456,"agent_version":"v1"}},{"kind":"started","at":1798689826995505,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689827000962,"ids":{"kind":"instructed","at":1798689827000962,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689827001433,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1739876203,"output_cap":4096}},{"kind":"reserved","at":1798689827001433,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (23, 0, 0, '[{"kind":"requested","at":1798689827118167,"request":{"tenant":"default","command_id":"dc26f3dc-7d7a-4fa2-a720-114bd7659026","run_id":"with-upload","agent":"desk","input":[["export",{"order":"U"}]],"attachments":[{"type":"file","url":"upload:c39053b5ba039b042e07b0a10d756c7d"}]}}]');
INSERT INTO public.runkeel_journal VALUES (24, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827318279,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827318279,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827729059},{"kind":"parked","at":1798689827318383,"reason":"backoff","until":1798689827729059}]');
INSERT INTO public.runkeel_journal VALUES (26, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827393137,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827393137,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827811540},{"kind":"parked","at":1798689827394400,"reason":"backoff","until":1798689827811540}]');
INSERT INTO public.runkeel_journal VALUES (29, 1, 1, '[{"kind":"resumed","at":1798689827417909,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"started","at":1798689827418076,"definition":"25dcb4d0d7164901"},{"kind":"refused","command":"","code":"","message":"","at":1798689827418455,"ids":{"form":"f18ee5f12c4854093ced","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689827418455,"model":"down","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":987841336}]');
INSERT INTO public.runkeel_journal VALUES (29, 2, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689827514068,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689827514068,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689827514062},{"kind":"refused","command":"","code":"","message":"","at":1798689827514213,"ids":{"kind":"delayed","at":1798689827514213,"reason":"outage","until":1798689827696769,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689827514269,"reason":"outage:0f825464b8c4","until":1798689847514213}]');
INSERT INTO public.runkeel_journal VALUES (31, 1, 1, '[{"kind":"started","at":1798689830475933,"definition":"f95d1196a3daa99d"},{"kind":"refused","command":"","code":"","message":"","at":1798689830476078,"ids":{"kind":"delayed","at":1798689830476078,"reason":"rate_limit","until":1798690430006021,"line":"rate_limit:583f1dc91982","refused_since":1798689829954119}},{"kind":"parked","at":1798689830476137,"reason":"rate_limit:583f1dc91982","until":1798690440006021}]');
INSERT INTO public.runkeel_journal VALUES (33, 1, 1, '[{"kind":"refused","command":"","code":"","message":"","at":1798689831312400,"ids":{"kind":"versioned","at":1798689831312400,"agent_version":"v1"}},{"kind":"started","at":1798689831312437,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689831348019,"ids":{"kind":"instructed","at":1798689831348019,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689831376289,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1228536876,"output_cap":4096}},{"kind":"reserved","at":1798689831376289,"model":"small","input_tokens":2224,"output_tokens":4096,"cost":10416000,"period":"2026-12","size":2160,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (35, 1, 1, '[{"kind":"resumed","at":1798689832397067,"reason":"claim","worker":"worker-55abb387@0022"},{"kind":"refused","command":"","code":"","message":"","at":1798689832426461,"ids":{"kind":"instructed","at":1798689832426461,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689832474694,"ids":{"form":"fe740605fdb4aeaabae8","checksum":577775593,"output_cap":4096}},{"kind":"reserved","at":1798689832474694,"model":"small","input_tokens":822,"output_tokens":4096,"cost":9014000,"period":"2026-12","size":2373,"shape":260032721}]');
INSERT INTO public.runkeel_journal VALUES (30, 1, 1, '[{"kind":"started","at":1798689829732608,"definition":"f95d1196a3daa99d"},{"kind":"refused","command":"","code":"","message":"","at":1798689829733238,"ids":{"form":"9d92f1359882561f87f2","checksum":4206695137,"output_cap":4096}},{"kind":"reserved","at":1798689829733238,"model":"busy","input_tokens":122,"output_tokens":4096,"cost":8314000,"period":"2026-12","size":58,"shape":1851617899}]');
INSERT INTO public.runkeel_journal VALUES (28, 6, 3, '[{"kind":"refused","command":"","code":"","message":"","at":1798689830821055,"ids":{"outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193},"excused":true}},{"kind":"modelfailed","at":1798689830821055,"model":"down","reason":"server_error","message":"HTTP 503: a scripted error","retry_at":1798689830821048},{"kind":"refused","command":"","code":"","message":"","at":1798689830821262,"ids":{"kind":"delayed","at":1798689830821262,"reason":"outage","until":1798689831967716,"line":"outage:0f825464b8c4","outage":{"endpoint":"down at 127.0.0.1:80","since":1798689827286193}}},{"kind":"parked","at":1798689830821329,"reason":"outage:0f825464b8c4","until":1798689850821262}]');
INSERT INTO public.runkeel_journal VALUES (36, 0, 0, '[{"kind":"requested","at":1798689832857246,"request":{"tenant":"default","command_id":"baadb104-2959-4ee0-8326-22bff7b46e85","run_id":"wants-the-place","agent":"desk","input":[["label",{"order":"2"}]]}}]');
INSERT INTO public.runkeel_journal VALUES (35, 0, 0, '[{"kind":"refused","command":"","code":"","message":"","at":1798689825532581,"ids":{"what_if_of":"batch-done"}},{"kind":"requested","at":1798689825532581,"request":{"tenant":"default","run_id":"batch-done","agent":"desk","input":[["ship",{"order":"B"}]],"dry_run":true}},{"kind":"refused","command":"","code":"","message":"","at":1798689825548886,"ids":{"kind":"versioned","at":1798689825548886,"agent_version":"v1"}},{"kind":"started","at":1798689825548926,"definition":"5f082ce0439d7546"},{"kind":"refused","command":"","code":"","message":"","at":1798689825560787,"ids":{"kind":"instructed","at":1798689825560787,"text":"Be kind."}},{"kind":"refused","command":"","code":"","message":"","at":1798689825561286,"ids":{"form":"fe740605fdb4aeaabae8","checksum":1495945533,"output_cap":4096}},{"kind":"reserved","at":1798689825561286,"model":"small","input_tokens":2223,"output_tokens":4096,"cost":10415000,"period":"2026-12","size":2159,"shape":260032721},{"kind":"replied","at":1798689825611448,"model":"small","input_tokens":544,"output_tokens":5,"cost":554000,"calls":[["call_0_0","ship","{\"order\": \"B\"}","write"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689825612731,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689825612731,"call":"1.1","arguments":{"order":"B"},"fingerprint":"57f9b11d0a224a98"},{"kind":"began","at":1798689825612856,"call":"1.1","effect":"write"},{"kind":"resulted","at":1798689825629179,"call":"1.1","outcome":"done","content":"ship B: done","seconds":0.0001},{"kind":"refused","command":"","code":"","message":"","at":1798689831927370,"ids":{"kind":"whatif","at":1798689831927370,"run_id":"what-if-in-flight","command_id":"ab0d1eb0-4ea4-487e-bdaf-4202a3560cf4","agent_version":"v1"}}]');
INSERT INTO public.runkeel_journal VALUES (36, 2, 1, '[{"kind":"replied","at":1798689833062324,"model":"small","input_tokens":545,"output_tokens":5,"cost":555000,"calls":[["call_0_0","label","{\"order\": \"2\"}","idempotent"]]},{"kind":"refused","command":"","code":"","message":"","at":1798689833062696,"ids":{"defaults":[]}},{"kind":"vetted","at":1798689833062696,"call":"1.1","arguments":{"order":"2"},"fingerprint":"915b3eb08aececb6"},{"kind":"refused","command":"","code":"","message":"","at":1798689833463355,"ids":{"kind":"heldback","at":1798689833463355,"call":"1.1"}},{"kind":"parked","at":1798689833463542,"reason":"tool_limit"}]');
INSERT INTO public.runkeel_logins VALUES ('7810d6adf09a9046c55c3584cbdd3c66bbe22181c7b204cdb5728bf5cf1bd710', 'bob', '2c9971f2182461fe24e3f329a6011b1aa583f5ee7c163191a4362c69c9b19d58', 1798733027261886);
INSERT INTO public.runkeel_outages VALUES ('worker-55abb387@0022', 'outage:0f825464b8c4', 'on-a-model-that-is-down', 'down', '127.0.0.1:80', 1798689827286193, 1798689828138880);
INSERT INTO public.runkeel_pauses VALUES (1, 'default', '0cfb12b8aa3e', NULL, NULL, 'ship', 1798689826946064, 'ann', '"a strike"', 'default', '16a3239a-cc1c-4310-86b6-5344562b999c', 1798689826976058, NULL, NULL, NULL);
INSERT INTO public.runkeel_request_forms VALUES ('fe740605fdb4aeaabae8', '{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"wait\",\"description\":\"Come back later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"minutes\":{\"type\":\"integer\"}},\"required\":[\"minutes\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"pay\",\"description\":\"Pay, once two people have agreed.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"remind\",\"description\":\"Remind a supplier.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"label\",\"description\":\"Print a label on the only printer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"ship\",\"description\":\"Ship an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"book\",\"description\":\"Book an order in the ledger.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"quote\",\"description\":\"Get today''s price.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"courier\",\"description\":\"Delegate a task to the courier agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"}}}],\"messages\":[{\"role\":\"system\",\"content\":\"","\"},"],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO public.runkeel_request_forms VALUES ('d065931ea32e4b79daff', '{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}}],\"messages\":["],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO public.runkeel_request_forms VALUES ('70bdc5514e64e5355509', '{"api":"chat","head":["{\"model\":\"small\",\"tools\":[{\"type\":\"function\",\"function\":{\"name\":\"export\",\"description\":\"Start an export, whose result comes later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"wait\",\"description\":\"Come back later.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"minutes\":{\"type\":\"integer\"}},\"required\":[\"minutes\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"pay\",\"description\":\"Pay, once two people have agreed.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"remind\",\"description\":\"Remind a supplier.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"label\",\"description\":\"Print a label on the only printer.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"ship\",\"description\":\"Ship an order.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"book\",\"description\":\"Book an order in the ledger.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"quote\",\"description\":\"Get today''s price.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"order\":{\"type\":\"string\"}},\"required\":[\"order\"],\"type\":\"object\"}}},{\"type\":\"function\",\"function\":{\"name\":\"courier\",\"description\":\"Delegate a task to the courier agent.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"task\":{\"minLength\":1,\"type\":\"string\",\"description\":\"The whole task: the agent sees nothing else of this conversation.\"}},\"required\":[\"task\"],\"type\":\"object\"}}}],\"messages\":[{\"role\":\"system\",\"content\":\"Be the canary.\"},"],"hides_credentials":false,"author_id":"04cbeac3656f","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO public.runkeel_request_forms VALUES ('f18ee5f12c4854093ced', '{"api":"chat","head":["{\"model\":\"down\",\"messages\":["],"hides_credentials":false,"author_id":"cb7f0adddf5c","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO public.runkeel_request_forms VALUES ('9d92f1359882561f87f2', '{"api":"chat","head":["{\"model\":\"busy\",\"messages\":["],"hides_credentials":false,"author_id":"e563358dae6d","history":{"call_id":"[\\w.:-]{1,40}","alternating_roles":false,"text_beside_calls":true,"calls_as_text":false,"stand_in_extra":null},"cap_field":"max_tokens","asks_for_stream_usage":true}');
INSERT INTO public.runkeel_runs VALUES (1, 'default', 'deferred', 'desk', 'e859f008e9b746a8fecd8cfea1b7051d', 2, 'waiting', 'deferred', 1798776222026158, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689820550522, NULL, NULL, 1, 557000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (2, 'default', 'deferred-in-vain', 'desk', '6a09ad451747acbd8bb392befd1a8d57', 2, 'waiting', 'deferred', 1798691622612787, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689822257572, NULL, NULL, 1, 560000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (3, 'default', 'deferred-in-child', 'desk', 'd56022d1b986a9d0da4f25d500d1453c', 2, 'waiting', 'children', NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689822739616, NULL, NULL, 1, 584000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (4, 'default', 'short-sleep', 'desk', 'a44c49e079ca6411f38558bdc6ee37be', 2, 'waiting', 'sleep', 1798691622854669, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689822753333, NULL, NULL, 1, 554000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (5, 'default', 'runkeel:child_af5ce572d80c1f7c5cea00c2', 'courier', '', 2, 'waiting', 'deferred', 1798776222937619, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, 3, 3, NULL, 1798689822835043, NULL, NULL, 1, 99000, NULL, 0, 2, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (6, 'default', 'long-sleep', 'desk', '930ae3199efbc9cfb41b7de6319e7f57', 2, 'waiting', 'sleep', 1798776223054115, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689823004786, NULL, NULL, 1, 557000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (7, 'default', 'backing-off', 'desk', 'bd523fdeff7696a9af8a0317383e63b9', 2, 'waiting', 'backoff', 1798691623280025, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689823118609, NULL, NULL, 1, 555000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (33, 'default', 'has-the-place', 'desk', '284c57f90008ec548bc452a2e08562f9', 2, 'running', NULL, 1798689846216130, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689831182008, NULL, NULL, 1, 555000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (23, 'default', 'with-upload', 'desk', '11bb004075d65ad9bb8f04c10c809ab0', 2, 'waiting', 'deferred', 1798776227231277, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827118167, NULL, NULL, 1, 590000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (8, 'default', 'within-rate', 'desk', 'e3eeb9d65aec14b3db47210d0e6945cd', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 6, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689823263872, 1798689824123543, NULL, 2, 1218000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (9, 'default', 'beyond-rate', 'desk', 'aa2c18809442d77f7e80e6db1f8c7689', 2, 'waiting', 'tool_limit', NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689824158487, NULL, NULL, 1, 557000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (36, 'default', 'wants-the-place', 'desk', '569732528c3c75566630ae4af942b924', 2, 'waiting', 'tool_limit', NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689832857246, NULL, NULL, 1, 555000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (15, 'default', 'pinned', 'desk', '2e79eb17051d6628863d063855103c60', 2, 'waiting', 'deferred', 1798776225477890, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, 'canary', NULL, NULL, NULL, NULL, 1798689825302276, NULL, NULL, 1, 558000, NULL, 0, 0, 0, NULL, NULL, 1, NULL, NULL, 'canary', 'v2', 'desk@v2', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (19, 'default', 'triggered', 'desk', 'c417ed3f0f406485598c2f91621ae0d5', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689826027188, 1798689826075992, NULL, 1, 591000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (22, 'default', 'paused', 'desk', '8a98cea715e698f31f294176745fb80d', 2, 'waiting', 'pause:000000000001', NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689826986319, NULL, NULL, 1, 554000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (10, 'default', 'late', 'desk', '0eaa77d3ad7da7896929b3b490a4748c', 2, 'waiting', 'not_before', 1798691624350881, 'worker-55abb387@0022', 1, 2, 0, 0, false, false, false, 'late', NULL, NULL, NULL, NULL, 1798689824373980, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (11, 'default', 'before-the-late', 'desk', '5e524fedee0cc2918f1946bb4b4f4a52', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, 'late', NULL, NULL, NULL, NULL, 1798689824399823, 1798689824539818, NULL, 1, 591000, NULL, 0, 0, 0, NULL, NULL, 1, NULL, 2, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (12, 'default', 'interrupted', 'desk', 'b4c41a462026b780aa2e1b47197e4d45', 2, 'cancelled', NULL, NULL, 'worker-55abb387@0022', 2, 4, 1, 0, false, true, false, 'chat', NULL, NULL, NULL, NULL, 1798689824622759, 1798689824764130, 'interrupted', 1, 554000, NULL, 0, 1, 0, NULL, NULL, 1, NULL, 3, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (13, 'default', 'interrupting', 'desk', 'de4114003115c6907d333af92b216d33', 2, 'waiting', 'deferred', 1798776225052968, 'worker-55abb387@0022', 2, 6, 1, 0, false, false, false, 'chat', NULL, NULL, NULL, NULL, 1798689824713216, NULL, NULL, 1, 629000, NULL, 0, 0, 0, NULL, NULL, 2, NULL, NULL, 'chat', 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (14, 'default', 'queued-turn', 'desk', '2c144bfc60c1e2ccd113aaa6761b497c', 2, 'waiting', 'session', NULL, 'worker-55abb387@0022', 1, 2, 0, 0, false, false, false, 'chat', NULL, NULL, NULL, NULL, 1798689825189610, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, 3, NULL, NULL, 'chat', NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (17, 'default', 'batch-fatal', 'desk', 'b6548d2c3040faba0670551cae1b6a46', 2, 'failed', NULL, NULL, 'worker-55abb387@0022', 1, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689825726900, 1798689825773933, 'tool_failed', 1, 554000, NULL, -5, 0, 1, 'night', NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (21, 'default', 'voted', 'desk', 'fe3daa84178ad136a72fd0407bb4827d', 2, 'waiting', 'approval', 1798776226589093, 'worker-55abb387@0022', 2, 4, 1, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689826526040, NULL, NULL, 1, 554000, NULL, 0, 1, 0, NULL, 'cem', NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (18, 'default', 'what-if', 'desk', '495fb81e2e1a80bb4e999c98380f7320', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 4, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689825869996, 1798689825948842, NULL, 2, 1244000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v2', 'desk@v2', true, NULL, 0, 'batch-done', NULL);
INSERT INTO public.runkeel_runs VALUES (24, 'default', 'outage-0', 'on-a-model-that-is-down', '6f1c273d8efac748f6da80f797050fb5', 2, 'waiting', 'outage:0f825464b8c4', 1798689848440409, 'worker-55abb387@0022', 2, 4, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827279124, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (25, 'default', 'outage-1', 'on-a-model-that-is-down', '90d2ecd3da52ec2945ce9709f47af389', 2, 'waiting', 'outage:0f825464b8c4', 1798689848503057, 'worker-55abb387@0022', 2, 4, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827288372, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (29, 'default', 'outage-5', 'on-a-model-that-is-down', 'ad10dea513cf42353d74a994f1f93d22', 2, 'waiting', 'outage:0f825464b8c4', 1798689849376433, 'worker-55abb387@0022', 2, 5, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827371346, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (30, 'default', 'refused', 'on-a-model-that-is-busy', 'e543db67b57b4b61d57c7746fad3857f', 2, 'waiting', 'backoff', 1798690430017850, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689829703132, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (28, 'default', 'outage-4', 'on-a-model-that-is-down', '3913e88ec05d761dba56b6365d303af7', 2, 'waiting', 'outage:0f825464b8c4', 1798689850821262, 'worker-55abb387@0022', 3, 7, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827338608, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (32, 'default', 'streamed', 'desk', '82c4c273d54058d48582f315468d704d', 2, 'running', NULL, 1798689845685607, 'worker-55abb387@0022', 1, 2, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689830609046, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (35, 'default', 'what-if-in-flight', 'desk', '5f6086e30ff0d2dc0c270c65d8ef4aa6', 2, 'running', NULL, 1798689847318550, 'worker-55abb387@0022', 1, 2, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689831927370, NULL, NULL, 1, 554000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', true, NULL, 554000, 'batch-done', NULL);
INSERT INTO public.runkeel_runs VALUES (26, 'default', 'outage-2', 'on-a-model-that-is-down', 'ec48440f2e214e98165194f104165473', 2, 'waiting', 'outage:0f825464b8c4', 1798689852844633, 'worker-55abb387@0022', 3, 6, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827303941, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (16, 'default', 'batch-done', 'desk', 'e28ee242c9b06db18524fbfa8ef33a3b', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 6, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689825532581, 1798689825645846, NULL, 2, 1212000, NULL, -5, 0, 0, 'night', NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (20, 'default', 'erased', 'desk', '171b4d735a03f7c635e1e086bb664f0b', 2, 'completed', NULL, NULL, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, true, NULL, NULL, NULL, NULL, NULL, 1798689826131306, 1798689826202544, NULL, 1, 591000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (27, 'default', 'outage-3', 'on-a-model-that-is-down', 'ffdeb3d7fd25780868c5d9af881f6bcd', 2, 'waiting', 'outage:0f825464b8c4', 1798689848471506, 'worker-55abb387@0022', 2, 4, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689827313786, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (31, 'default', 'rate-limited', 'on-a-model-that-is-busy', '160336877634c25eee8ecea154c424ec', 2, 'waiting', 'rate_limit:583f1dc91982', 1798690440006021, 'worker-55abb387@0022', 1, 2, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689830422837, NULL, NULL, 0, 0, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_runs VALUES (34, 'default', 'completed-early', 'desk', '1653e2bbae0d167a53eaae3d4edc5b7e', 2, 'running', NULL, 1798689846445425, 'worker-55abb387@0022', 1, 3, 0, 0, false, false, false, NULL, NULL, NULL, NULL, NULL, 1798689831347288, NULL, NULL, 1, 557000, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, 'v1', 'desk@v1', false, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_schedule_records VALUES (1, 'default', 'hourly', 'added', 1798689820407797, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_schedule_records VALUES (2, 'default', 'yearly', 'added', 1798689820407797, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.runkeel_schedule_records VALUES (3, 'default', 'yearly', 'triggered', 1798689826022103, NULL, '19b891323511367802a8e407ebef8403', 'ann', NULL, 'triggered');
INSERT INTO public.runkeel_schedule_records VALUES (4, 'default', 'yearly', 'paused', 1798689826890537, NULL, 'cb2cbe11784535ced5a0e9985a7b4f7b', 'ann', NULL, NULL);
INSERT INTO public.runkeel_schedule_sets VALUES ('courier', 'b6b394936fff372d63d839f37556fbeb', true, 1798689820350595);
INSERT INTO public.runkeel_schedule_sets VALUES ('desk', 'b6b394936fff372d63d839f37556fbeb', true, 1798689820364044);
INSERT INTO public.runkeel_schedule_sets VALUES ('on-a-model-that-is-busy', 'b6b394936fff372d63d839f37556fbeb', true, 1798689820365307);
INSERT INTO public.runkeel_schedule_sets VALUES ('on-a-model-that-is-down', 'b6b394936fff372d63d839f37556fbeb', true, 1798689820377352);
INSERT INTO public.runkeel_schedules VALUES ('default', 'hourly', 'desk', '{"tenant":"default","name":"hourly","agent":"desk","timing":{"every":3600000000},"missed":"latest","overlap":"skip","run_fields":{"input":[]}}', '9a7dec223d37c75756f8918e128a6ea3', false, 1798693200000000, NULL, NULL, NULL);
INSERT INTO public.runkeel_schedules VALUES ('default', 'yearly', 'desk', '{"tenant":"default","name":"yearly","agent":"desk","timing":{"cron":"0 9 1 JAN *","timezone":"Europe/Oslo"},"missed":"latest","overlap":"skip","run_fields":{"input":[]}}', '78d131b3b472678a38ebcd0a38ef3021', true, NULL, NULL, NULL, 'triggered');
INSERT INTO public.runkeel_search_entries VALUES (1, '"export, order: D"', '{166559285671875,89346613765374,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (2, '"export, order: never"', '{192238112315728,166559285671875,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (3, '"courier, task: [[\"export\", {\"order\": \"C\"}]]"', '{236335001913728,278123704489795,166559285671875,280414119467335,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (4, '"wait, minutes: 30"', '{236928202819313,151339889009626,160703371406267}');
INSERT INTO public.runkeel_search_entries VALUES (5, '"[[\"export\", {\"order\": \"C\"}]]"', '{129082417871851,166559285671875,280414119467335}');
INSERT INTO public.runkeel_search_entries VALUES (6, '"wait, minutes: 1440"', '{236928202819313,151339889009626,49723928130149}');
INSERT INTO public.runkeel_search_entries VALUES (7, '"quote, order: Q"', '{167290505124680,166559285671875,100746908964005}');
INSERT INTO public.runkeel_search_entries VALUES (8, '"remind, order: 1"', '{252747026194272,259193653882888,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (9, '"remind, order: 2"', '{252747026194272,5378010965929,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (10, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (11, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (12, '"pay, order: I"', '{134639421510475,166559285671875,104132816114419}');
INSERT INTO public.runkeel_search_entries VALUES (13, '"export, order: I"', '{104132816114419,166559285671875,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (14, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (15, '"export, order: P"', '{129082417871851,166559285671875,30438477332451}');
INSERT INTO public.runkeel_search_entries VALUES (16, '"ship, order: B"', '{177162312044785,64865453793795,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (17, '"book, order: B"', '{152243283403168,177162312044785,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (18, '"ship, order: B"', '{177162312044785,64865453793795,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (19, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (21, '"pay, order: V"', '{134639421510475,166559285671875,12825865852165}');
INSERT INTO public.runkeel_search_entries VALUES (22, '"ship, order: P"', '{64865453793795,166559285671875,30438477332451}');
INSERT INTO public.runkeel_search_entries VALUES (23, '"export, order: U"', '{166559285671875,21401010307951,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (24, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (25, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (26, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (27, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (28, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (29, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (30, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (31, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (32, '""', '{}');
INSERT INTO public.runkeel_search_entries VALUES (33, '"label, order: 1"', '{259193653882888,250031713135074,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (34, '"export, order: E"', '{139168170278071,166559285671875,129082417871851}');
INSERT INTO public.runkeel_search_entries VALUES (35, '"ship, order: B"', '{177162312044785,64865453793795,166559285671875}');
INSERT INTO public.runkeel_search_entries VALUES (36, '"label, order: 2"', '{5378010965929,250031713135074,166559285671875}');
INSERT INTO public.runkeel_sent_decisions VALUES ('second-yes', 'approval_d2365700391629714bca9dd0', 21, 'bob', 'approve', false, 'aee294a868ea7d8a747ac2c0d9e7d0f1', '{"comment":""}', 1798689826837581, true, NULL, NULL);
INSERT INTO public.runkeel_served_versions VALUES ('desk', 'v1', NULL, 1798689833914662);
INSERT INTO public.runkeel_served_versions VALUES ('desk', 'v2', 0, 1798689833938762);
INSERT INTO public.runkeel_sessions VALUES ('default', 'late', '[11,0,2]', NULL, NULL, 1798689824558976, NULL, NULL, 1, '{"desk":"v1"}');
INSERT INTO public.runkeel_sessions VALUES ('default', 'chat', '[12,0,3]', NULL, NULL, 1798689825163164, NULL, NULL, 3, '{"desk":"v1"}');
INSERT INTO public.runkeel_sessions VALUES ('default', 'canary', NULL, NULL, NULL, 1798689825262037, NULL, NULL, 1, NULL);
INSERT INTO public.runkeel_tool_lines VALUES (9, '1.1', 'remind', 'default', 0, NULL);
INSERT INTO public.runkeel_tool_lines VALUES (36, '1.1', 'label', 'default', 0, NULL);
INSERT INTO public.runkeel_tool_names VALUES ('book');
INSERT INTO public.runkeel_tool_names VALUES ('courier');
INSERT INTO public.runkeel_tool_names VALUES ('export');
INSERT INTO public.runkeel_tool_names VALUES ('label');
INSERT INTO public.runkeel_tool_names VALUES ('pay');
INSERT INTO public.runkeel_tool_names VALUES ('quote');
INSERT INTO public.runkeel_tool_names VALUES ('remind');
INSERT INTO public.runkeel_tool_names VALUES ('ship');
INSERT INTO public.runkeel_tool_names VALUES ('wait');
INSERT INTO public.runkeel_tool_places VALUES ('61ac3c7a2d3e4edeba85dfc10ba0ce2e', 'remind', 'worker-55abb387@0022', NULL, 1798689824071629);
INSERT INTO public.runkeel_tool_places VALUES ('8704e32cb7de43f8b6bcd7141d3a95ef', 'label', 'worker-55abb387@0022', 1798689847429263, NULL);
INSERT INTO public.runkeel_upload_uses VALUES (23, 'upload:c39053b5ba039b042e07b0a10d756c7d');
INSERT INTO public.runkeel_uploads VALUES ('upload:c39053b5ba039b042e07b0a10d756c7d', 'default', NULL, NULL, 'used.pdf', 'application/pdf', 11, 1798689827101131, '\x25504446207573656420ff');
INSERT INTO public.runkeel_uploads VALUES ('upload:b1941b2f6636ed59f32d7b16713876c2', 'default', NULL, NULL, 'unused.pdf', 'application/pdf', 13, 1798689827262397, '\x2550444620756e7573656420ff');
INSERT INTO public.runkeel_version VALUES ('0022');
INSERT INTO public.runkeel_waits VALUES ('approval_0f38fd9fb0880ffe4d99e695', 12, 'default', 'interrupted', 'desk', '1.1', 'approval', 'pay', 'a6fbbed312e62854', '{"approvers":["ann","bob","cem"],"quorum":2,"tool":"pay","arguments":{"order":"I"},"summary":"pay(order=\"I\")","defaults":[]}', 1798689824663655, 1798776224663612, 'withdrawn', '{"kind":"settled","at":1798689824763712,"call":"1.1","wait":"approval_0f38fd9fb0880ffe4d99e695","verdict":"withdrawn","comment":"the run is ending"}');
INSERT INTO public.runkeel_waits VALUES ('approval_d2365700391629714bca9dd0', 21, 'default', 'voted', 'desk', '1.1', 'approval', 'pay', 'a6fbbed312e62854', '{"approvers":["ann","bob","cem"],"quorum":2,"requested_by":"cem","tool":"pay","arguments":{"order":"V"},"summary":"pay(order=\"V\")","defaults":[],"votes":[{"at":1798689826764229,"call":"1.1","wait_id":"approval_d2365700391629714bca9dd0","by":"ann","missing":1,"digest":"bd637ce47cee30b79cfd6e46d0393e18","command_id":"deda0e55-62dd-44ad-94a6-8a72f96ab7d1"}]}', 1798689826589145, 1798776226589093, NULL, NULL);
SELECT pg_catalog.setval('public.runkeel_dead_letters_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_erasures_id_seq', 1, true);
SELECT pg_catalog.setval('public.runkeel_messages_id_seq', 1, false);
SELECT pg_catalog.setval('public.runkeel_outbox_id_seq', 22, true);
SELECT pg_catalog.setval('public.runkeel_pauses_id_seq', 1, true);
SELECT pg_catalog.setval('public.runkeel_runs_id_seq', 36, true);
SELECT pg_catalog.setval('public.runkeel_schedule_records_id_seq', 4, true);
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
