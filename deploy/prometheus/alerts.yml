# Every worker reports the database's gauges, so these rules take their max, never their sum.
# `page` means that work has stopped; `ticket` can wait for office hours.
groups:
  - name: runkeel
    rules:
      - alert: RunkeelNoWorkerReady
        expr: max by (job) (runkeel_worker_ready) == 0 or absent(runkeel_worker_ready)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker is taking commands.
          runbook: docs/how-to/runbook.md#runkeelnoworkerready

      - alert: RunkeelWorkerNotReady
        expr: runkeel_worker_ready == 0 and on (job) max by (job) (runkeel_worker_ready) == 1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: The worker {{ $labels.instance }} cannot reach the broker or the database.
          runbook: docs/how-to/runbook.md#runkeelworkernotready

      - alert: RunkeelQueueStalled
        expr: max by (job, agent) (runkeel_oldest_queued_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Runs of {{ $labels.agent }} wait more than five minutes for a worker.
          runbook: docs/how-to/runbook.md#runkeelqueuestalled

      - alert: RunkeelOutboxStalled
        expr: max by (job) (runkeel_outbox_oldest_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Events are not reaching the broker.
          runbook: docs/how-to/runbook.md#runkeeloutboxstalled

      - alert: RunkeelProviderRefuses
        expr: >-
          sum by (job, model, reason)
          (increase(runkeel_model_faults_total{reason=~"invalid_key|quota"}[10m])) > 0
        labels: { severity: page }
        annotations:
          summary: "The provider of {{ $labels.model }} refuses calls: {{ $labels.reason }}."
          runbook: docs/how-to/runbook.md#runkeelproviderrefuses

      - alert: RunkeelModelDown
        # Here each worker reports its own view, so one that is cut off is enough.
        expr: max by (job, model, address) (runkeel_model_down_seconds) > 120
        labels: { severity: page }
        annotations:
          summary: >-
            {{ $labels.model }} at {{ $labels.address }} has been down
            for {{ $value | humanizeDuration }}.
          runbook: docs/how-to/runbook.md#runkeelmodeldown

      - alert: RunkeelRunsFailing
        # A guardrail, a refusal, giving up, a spent budget and a busy session are no faults.
        expr: >-
          (sum by (job, agent) (increase(runkeel_runs_total{status="failed",
            code!~"guardrail|refused|gave_up|tenant_budget|session_busy"}[15m])) >= 5)
          / sum by (job, agent) (increase(runkeel_runs_total[15m])) > 0.2
        for: 5m
        labels: { severity: page }
        annotations:
          summary: More than a fifth of the runs of {{ $labels.agent }} fail.
          runbook: docs/how-to/runbook.md#runkeelrunsfailing

      - alert: RunkeelModelFailing
        expr: >-
          (sum by (job, model)
          (increase(runkeel_model_faults_total{reason!~"cap_too_.*|cut_off"}[10m])) >= 10)
          > sum by (job, model) (increase(runkeel_steps_total[10m])) / 4
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: More than a fifth of the calls to {{ $labels.model }} fail.
          runbook: docs/how-to/runbook.md#runkeelmodelfailing

      - alert: RunkeelToolFailing
        expr: >-
          (sum by (job, agent, tool)
          (increase(runkeel_tool_calls_total{outcome="failed"}[15m])) >= 10)
          / sum by (job, agent, tool) (increase(runkeel_tool_calls_total[15m])) > 0.5
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: More than half of the calls of {{ $labels.agent }} to {{ $labels.tool }} fail.
          runbook: docs/how-to/runbook.md#runkeeltoolfailing

      - alert: RunkeelOutcomeUnknown
        expr: max by (job, agent) (runkeel_open_waits{topic="unknown"}) > 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: A call of {{ $labels.agent }} was cut off, and a person has to say what happened.
          runbook: docs/how-to/runbook.md#runkeeloutcomeunknown

      - alert: RunkeelNobodyAnswers
        expr: >-
          max by (job, agent, topic)
          (runkeel_oldest_wait_seconds{topic=~"approval|question"}) > 4 * 3600
        labels: { severity: ticket }
        annotations:
          summary: A run of {{ $labels.agent }} has waited four hours on its {{ $labels.topic }}.
          runbook: docs/how-to/runbook.md#runkeelnobodyanswers

      - alert: RunkeelPauseForgotten
        expr: max by (job) (runkeel_oldest_pause_seconds) > 4 * 3600
        labels: { severity: ticket }
        annotations:
          summary: An agent, a tool or a tenant has been paused for over four hours.
          runbook: docs/how-to/runbook.md#runkeelpauseforgotten

      - alert: RunkeelScheduleLate
        expr: max by (job, agent) (runkeel_schedule_late_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A schedule of {{ $labels.agent }} is more than five minutes late.
          runbook: docs/how-to/runbook.md#runkeelschedulelate

      - alert: RunkeelScheduleSkipping
        expr: max by (job, agent) (runkeel_schedules{state=~"skipping|refused"}) > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: Ticks of a schedule of {{ $labels.agent }} start no run.
          runbook: docs/how-to/runbook.md#runkeelscheduleskipping

      - alert: RunkeelBudgetNearlySpent
        expr: max by (job, period) (runkeel_budgets{state="warning"}) > 0
        labels: { severity: ticket }
        annotations:
          summary: A tenant has spent 80% of its budget for the {{ $labels.period }}.
          runbook: docs/how-to/runbook.md#runkeelbudgetnearlyspent

      - alert: RunkeelBudgetSpent
        expr: sum by (job) (increase(runkeel_runs_total{code="tenant_budget"}[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: Runs fail because a tenant's budget is spent.
          runbook: docs/how-to/runbook.md#runkeelbudgetspent

      - alert: RunkeelWorkersDying
        # One death is routine. Takeovers that go on for a quarter of an hour are not.
        expr: sum by (job) (increase(runkeel_takeovers_total[10m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Workers keep dying or stalling with runs in hand.
          runbook: docs/how-to/runbook.md#runkeelworkersdying

      - alert: RunkeelRunKillsWorkers
        expr: sum by (job, agent) (increase(runkeel_runs_total{code="too_many_crashes"}[1h])) > 0
        labels: { severity: ticket }
        annotations:
          summary: A run of {{ $labels.agent }} killed its worker until it was given up.
          runbook: docs/how-to/runbook.md#runkeelrunkillsworkers

      - alert: RunkeelCallsHang
        expr: runkeel_worker_stray_threads > runkeel_worker_max_stray_threads / 2
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: Calls that timed out are piling up in the worker {{ $labels.instance }}.
          runbook: docs/how-to/runbook.md#runkeelcallshang

      - alert: RunkeelCommandsRejected
        expr: >-
          (sum by (job, command) (increase(runkeel_commands_total{outcome="rejected"}[15m])) >= 10)
          / sum by (job, command) (increase(runkeel_commands_total[15m])) > 0.1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: More than a tenth of the {{ $labels.command }} commands are rejected.
          runbook: docs/how-to/runbook.md#runkeelcommandsrejected
