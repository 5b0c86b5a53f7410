# Each consumer serves the whole fleet's totals, so their series are merged with max before any sum.
groups:
  - name: hookrail
    rules:
      - alert: HookrailNoWorkers
        expr: absent(hookrail_worker_concurrency)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No worker is running, so every call is denied.
          description: Look at the workers' logs, and run `hookrail status`.

      - alert: HookrailAuditRefusing
        expr: min(hookrail_worker_audit_backlog) > 1000
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The audit stream is not taking records.
          description: Every worker holds a backlog, and calls are denied once it is full. Look for a full stream, a full disk or a cluster with no leader.

      - alert: HookrailCallsUnrecorded
        # rate() would miss the first calls, as their series starts above zero.
        expr: |
          sum by (cause) (
            max without (instance, pod) (hookrail_unrecorded_calls_total{cause!="overloaded"})
            unless max without (instance, pod) (hookrail_unrecorded_calls_total)
              <= max without (instance, pod) (last_over_time(hookrail_unrecorded_calls_total[1d] offset 5m))
          )
        labels: {severity: critical}
        annotations:
          summary: Calls went without a record ({{ $labels.cause }}).
          description: The audit stream could not take records. Look for a full stream or a failing disk, and run `hookrail audit verify`.

      - alert: HookrailAuditTimingOut
        expr: sum(max without (instance, pod) (rate(hookrail_decisions_total{code="audit_unavailable"}[5m]))) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Strict audit is denying calls.
          description: The stream does not acknowledge records in time.

      - alert: HookrailAuditStreamFilling
        expr: max(hookrail_audit_stream_bytes / hookrail_audit_stream_limit_bytes > 0.8 or hookrail_storage_used_ratio > 0.8)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The audit stream or its disk is {{ $value | humanizePercentage }} full.
          description: A full stream leads to denied calls. Free disk space, or raise --max-bytes or lower --max-age with `hookrail setup`.

      - alert: HookrailShedding
        expr: sum(rate(hookrail_worker_shed_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers are denying calls as overloaded.
          description: Add workers, or find the slow hook or the flooding tenant on the dashboard.

      - alert: HookrailHookFailing
        expr: |
          sum by (hook) (max without (instance, pod) (rate(hookrail_hook_runs_total{outcome=~"error|timeout"}[5m])))
          / sum by (hook) (max without (instance, pod) (rate(hookrail_hook_runs_total[5m]))) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hook {{ $labels.hook }} fails on {{ $value | humanizePercentage }} of its calls.
          description: A failed hook denies the call, unless on_error or on_timeout lets it pass unchecked.

      - alert: HookrailSlowDecisions
        expr: histogram_quantile(0.99, sum by (le) (rate(hookrail_decision_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One decision in a hundred takes over {{ $value | humanizeDuration }}.
          description: The dashboard shows which hook is slow.

      - alert: HookrailReloadRefused
        expr: hookrail_worker_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its changed configuration."
          description: It goes on with the old one, and would not start again. `hookrail status` gives the error.

      - alert: HookrailStateUnreadable
        expr: max(hookrail_worker_unreadable_rows) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workers cannot read a stored stop or budget.
          description: Such a stop counts as in force. `hookrail status` names the rows.

      - alert: HookrailConsumerDown
        expr: absent(hookrail_metrics_up == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No consumer is reading the audit stream.
          description: Metrics, observers and sealing have stopped, and most of these alerts with them. Calls are not affected.

      - alert: HookrailMetricsBehind
        expr: min(hookrail_metrics_lag_messages) > 100000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The metrics are {{ $value | humanize }} records behind.
          description: Give the consumer more CPU.

      - alert: HookrailObserverBehind
        expr: max by (observer) (hookrail_observer_lag_records) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The observer {{ $labels.observer }} is {{ $value | humanize }} records behind.
          description: Its destination is slow or down. Nothing is lost until retention removes the records.
