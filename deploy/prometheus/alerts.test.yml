# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: no worker is ready, or none is left
    interval: 1m
    input_series:
      - series: runkeel_worker_ready{job="j", instance="a"}
        values: 1x4 0x9 stale
      - series: runkeel_worker_ready{job="j", instance="b"}
        values: 1x9 0x4 stale
    alert_rule_test:
      - { alertname: RunkeelNoWorkerReady, eval_time: 9m }
      - alertname: RunkeelNoWorkerReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: page, job: j }
            exp_annotations:
              summary: No worker is taking commands.
              runbook: docs/how-to/runbook.md#runkeelnoworkerready
      - alertname: RunkeelNoWorkerReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations:
              summary: No worker is taking commands.
              runbook: docs/how-to/runbook.md#runkeelnoworkerready

  - name: one worker is cut off while another works
    interval: 1m
    input_series:
      - series: runkeel_worker_ready{job="j", instance="a"}
        values: 0x20
      - series: runkeel_worker_ready{job="j", instance="b"}
        values: 1x14 0x5
    alert_rule_test:
      - { alertname: RunkeelWorkerNotReady, eval_time: 9m }
      - alertname: RunkeelWorkerNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, instance: a }
            exp_annotations:
              summary: The worker a cannot reach the broker or the database.
              runbook: docs/how-to/runbook.md#runkeelworkernotready
      - { alertname: RunkeelWorkerNotReady, eval_time: 17m }

  - name: two workers that see one old queue raise one alert
    interval: 1m
    input_series:
      - series: runkeel_oldest_queued_seconds{job="j", instance="a", agent="shop"}
        values: 0+60x20
      - series: runkeel_oldest_queued_seconds{job="j", instance="b", agent="shop"}
        values: 0+60x20
      - series: runkeel_oldest_queued_seconds{job="j", instance="a", agent="other"}
        values: 200x20
      - series: runkeel_oldest_queued_seconds{job="j", instance="b", agent="other"}
        values: 200x20
    alert_rule_test:
      - { alertname: RunkeelQueueStalled, eval_time: 10m }
      - alertname: RunkeelQueueStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: page, job: j, agent: shop }
            exp_annotations:
              summary: Runs of shop wait more than five minutes for a worker.
              runbook: docs/how-to/runbook.md#runkeelqueuestalled

  - name: the outbox stays behind
    interval: 1m
    input_series:
      - series: runkeel_outbox_oldest_seconds{job="j", instance="a"}
        values: 0 90 0 0+60x10
    alert_rule_test:
      - { alertname: RunkeelOutboxStalled, eval_time: 3m }
      - alertname: RunkeelOutboxStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: page, job: j }
            exp_annotations:
              summary: Events are not reaching the broker.
              runbook: docs/how-to/runbook.md#runkeeloutboxstalled

  - name: the first refused key counts, and a rate limit does not
    interval: 1m
    input_series:
      - series: runkeel_model_faults_total{job="j", instance="a", model="m", reason="invalid_key"}
        values: 0x4 1x20
      - series: runkeel_model_faults_total{job="j", instance="a", model="m", reason="rate_limit"}
        values: 0+5x25
    alert_rule_test:
      - { alertname: RunkeelProviderRefuses, eval_time: 4m }
      - alertname: RunkeelProviderRefuses
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: page, job: j, model: m, reason: invalid_key }
            exp_annotations:
              summary: "The provider of m refuses calls: invalid_key."
              runbook: docs/how-to/runbook.md#runkeelproviderrefuses
      - { alertname: RunkeelProviderRefuses, eval_time: 20m }

  - name: a model is down for one worker, and then comes back
    interval: 1m
    input_series:
      - series: runkeel_model_down_seconds{job="j", instance="a", model="m", address="llm:443"}
        values: 0 60+60x9 0x5
      - series: runkeel_model_down_seconds{job="j", instance="b", model="m", address="llm:443"}
        values: 0x16
    alert_rule_test:
      - { alertname: RunkeelModelDown, eval_time: 1m }
      - alertname: RunkeelModelDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: page, job: j, model: m, address: "llm:443" }
            exp_annotations:
              summary: m at llm:443 has been down for 5m 0s.
              runbook: docs/how-to/runbook.md#runkeelmodeldown
      - { alertname: RunkeelModelDown, eval_time: 13m }

  - name: runs fail, but not by a guardrail, and not one alone
    interval: 1m
    input_series:
      - series: runkeel_runs_total{job="j", instance="a", agent="shop", status="completed", code=""}
        values: 0+2x30
      - series: runkeel_runs_total{job="j", instance="a", agent="shop", status="failed", code="model_error"}
        values: 0+1x30
      - series: runkeel_runs_total{job="j", instance="a", agent="other", status="failed", code="guardrail"}
        values: 0+9x30
      - series: runkeel_runs_total{job="j", instance="a", agent="rare", status="failed", code="max_steps"}
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: RunkeelRunsFailing, eval_time: 5m }
      - alertname: RunkeelRunsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: page, job: j, agent: shop }
            exp_annotations:
              summary: More than a fifth of the runs of shop fail.
              runbook: docs/how-to/runbook.md#runkeelrunsfailing

  - name: one tool mostly fails, and another now and then
    interval: 1m
    input_series:
      - series: runkeel_tool_calls_total{job="j", instance="a", agent="shop", tool="post", outcome="failed"}
        values: 0+2x30
      - series: runkeel_tool_calls_total{job="j", instance="a", agent="shop", tool="post", outcome="done"}
        values: 0+1x30
      - series: runkeel_tool_calls_total{job="j", instance="a", agent="shop", tool="find", outcome="failed"}
        values: 0+2x30
      - series: runkeel_tool_calls_total{job="j", instance="a", agent="shop", tool="find", outcome="done"}
        values: 0+9x30
    alert_rule_test:
      - { alertname: RunkeelToolFailing, eval_time: 5m }
      - alertname: RunkeelToolFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, agent: shop, tool: post }
            exp_annotations:
              summary: More than half of the calls of shop to post fail.
              runbook: docs/how-to/runbook.md#runkeeltoolfailing

  - name: one model fails often and a busier one seldom
    interval: 1m
    input_series:
      - series: runkeel_model_faults_total{job="j", instance="a", model="m", reason="timeout"}
        values: 0+2x30
      - series: runkeel_steps_total{job="j", instance="a", model="m"}
        values: 0+4x30
      - series: runkeel_model_faults_total{job="j", instance="a", model="n", reason="timeout"}
        values: 0+2x30
      - series: runkeel_steps_total{job="j", instance="a", model="n"}
        values: 0+100x30
    alert_rule_test:
      - { alertname: RunkeelModelFailing, eval_time: 10m }
      - alertname: RunkeelModelFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, model: m }
            exp_annotations:
              summary: More than a fifth of the calls to m fail.
              runbook: docs/how-to/runbook.md#runkeelmodelfailing

  - name: an outcome stays unknown
    interval: 1m
    input_series:
      - series: runkeel_open_waits{job="j", instance="a", topic="unknown", agent="shop"}
        values: 0 1 0 1x9
      - series: runkeel_open_waits{job="j", instance="a", topic="approval", agent="other"}
        values: 5x12
    alert_rule_test:
      - { alertname: RunkeelOutcomeUnknown, eval_time: 2m }
      - alertname: RunkeelOutcomeUnknown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, agent: shop }
            exp_annotations:
              summary: A call of shop was cut off, and a person has to say what happened.
              runbook: docs/how-to/runbook.md#runkeeloutcomeunknown

  - name: an approval has waited four hours
    interval: 1m
    input_series:
      - series: runkeel_oldest_wait_seconds{job="j", instance="a", topic="approval", agent="shop"}
        values: 14100+60x10
    alert_rule_test:
      - { alertname: RunkeelNobodyAnswers, eval_time: 4m }
      - alertname: RunkeelNobodyAnswers
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, agent: shop, topic: approval }
            exp_annotations:
              summary: A run of shop has waited four hours on its approval.
              runbook: docs/how-to/runbook.md#runkeelnobodyanswers

  - name: a budget reaches its warning
    interval: 1m
    input_series:
      - series: runkeel_budgets{job="j", instance="a", period="day", state="warning"}
        values: 0x4 1x4
      - series: runkeel_budgets{job="j", instance="a", period="day", state="ok"}
        values: 3x9
    alert_rule_test:
      - { alertname: RunkeelBudgetNearlySpent, eval_time: 4m }
      - alertname: RunkeelBudgetNearlySpent
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, period: day }
            exp_annotations:
              summary: A tenant has spent 80% of its budget for the day.
              runbook: docs/how-to/runbook.md#runkeelbudgetnearlyspent

  - name: the first run that a budget stops counts
    interval: 1m
    input_series:
      - series: runkeel_runs_total{job="j", instance="a", agent="shop", status="failed", code="tenant_budget"}
        values: 0x4 1x25
    alert_rule_test:
      - { alertname: RunkeelBudgetSpent, eval_time: 4m }
      - alertname: RunkeelBudgetSpent
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j }
            exp_annotations:
              summary: Runs fail because a tenant's budget is spent.
              runbook: docs/how-to/runbook.md#runkeelbudgetspent
      - { alertname: RunkeelBudgetSpent, eval_time: 25m }

  - name: takeovers go on, which one death does not cause
    interval: 1m
    input_series:
      - series: runkeel_takeovers_total{job="j", instance="a", agent="shop"}
        values: 0 200x29 200+3x30
    alert_rule_test:
      - { alertname: RunkeelWorkersDying, eval_time: 10m }
      - { alertname: RunkeelWorkersDying, eval_time: 20m }
      - alertname: RunkeelWorkersDying
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j }
            exp_annotations:
              summary: Workers keep dying or stalling with runs in hand.
              runbook: docs/how-to/runbook.md#runkeelworkersdying

  - name: a run is given up after its crashes
    interval: 1m
    input_series:
      - series: runkeel_runs_total{job="j", instance="a", agent="shop", status="failed", code="too_many_crashes"}
        values: 0x4 1x4
    alert_rule_test:
      - { alertname: RunkeelRunKillsWorkers, eval_time: 4m }
      - alertname: RunkeelRunKillsWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, agent: shop }
            exp_annotations:
              summary: A run of shop killed its worker until it was given up.
              runbook: docs/how-to/runbook.md#runkeelrunkillsworkers

  - name: stray threads pass half of their bound, and stay there
    interval: 1m
    input_series:
      - series: runkeel_worker_stray_threads{job="j", instance="a"}
        values: 50x9 51x10
      - series: runkeel_worker_max_stray_threads{job="j", instance="a"}
        values: 100x20
    alert_rule_test:
      - { alertname: RunkeelCallsHang, eval_time: 12m }
      - alertname: RunkeelCallsHang
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, instance: a }
            exp_annotations:
              summary: Calls that timed out are piling up in the worker a.
              runbook: docs/how-to/runbook.md#runkeelcallshang

  - name: many decisions are rejected and few runs
    interval: 1m
    input_series:
      - series: runkeel_commands_total{job="j", instance="a", command="decide", outcome="rejected"}
        values: 0+1x30
      - series: runkeel_commands_total{job="j", instance="a", command="run", outcome="rejected"}
        values: 0+1x30
      - series: runkeel_commands_total{job="j", instance="a", command="run", outcome="accepted"}
        values: 0+100x30
    alert_rule_test:
      - { alertname: RunkeelCommandsRejected, eval_time: 10m }
      - alertname: RunkeelCommandsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, command: decide }
            exp_annotations:
              summary: More than a tenth of the decide commands are rejected.
              runbook: docs/how-to/runbook.md#runkeelcommandsrejected

  - name: a pause is left in force, and resumed at last
    interval: 1m
    input_series:
      - series: runkeel_oldest_pause_seconds{job="j", instance="a"}
        values: 0+60x250 0x10
    alert_rule_test:
      - { alertname: RunkeelPauseForgotten, eval_time: 235m }
      - alertname: RunkeelPauseForgotten
        eval_time: 245m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j }
            exp_annotations:
              summary: An agent, a tool or a tenant has been paused for over four hours.
              runbook: docs/how-to/runbook.md#runkeelpauseforgotten
      - { alertname: RunkeelPauseForgotten, eval_time: 255m }

  - name: people write again while their turn is open
    interval: 1m
    input_series:
      - series: runkeel_commands_total{job="j", instance="a", command="run", outcome="busy"}
        values: 0+10x30
      - series: runkeel_runs_total{job="j", instance="a", agent="chat", status="failed", code="session_busy"}
        values: 0+10x30
      - series: runkeel_model_faults_total{job="j", instance="a", agent="chat", model="m", reason="cut_off"}
        values: 0+10x30
      - series: runkeel_steps_total{job="j", instance="a", agent="chat", model="m"}
        values: 0+10x30
    alert_rule_test:
      - { alertname: RunkeelCommandsRejected, eval_time: 30m }
      - { alertname: RunkeelRunsFailing, eval_time: 30m }
      - { alertname: RunkeelModelFailing, eval_time: 30m }

  - name: a tick is due and no worker takes it
    interval: 1m
    input_series:
      - series: runkeel_schedule_late_seconds{job="j", instance="a", agent="shop"}
        values: 0+60x15
    alert_rule_test:
      - { alertname: RunkeelScheduleLate, eval_time: 9m }
      - alertname: RunkeelScheduleLate
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: page, job: j, agent: shop }
            exp_annotations:
              summary: A schedule of shop is more than five minutes late.
              runbook: docs/how-to/runbook.md#runkeelschedulelate

  - name: a schedule skips for a while, runs, and then keeps skipping
    interval: 1m
    input_series:
      - series: runkeel_schedules{job="j", instance="a", agent="shop", state="skipping"}
        values: 1x19 0x4 1x40
    alert_rule_test:
      - { alertname: RunkeelScheduleSkipping, eval_time: 45m }
      - alertname: RunkeelScheduleSkipping
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: ticket, job: j, agent: shop }
            exp_annotations:
              summary: Ticks of a schedule of shop start no run.
              runbook: docs/how-to/runbook.md#runkeelscheduleskipping
