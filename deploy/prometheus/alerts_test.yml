# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy fleet
    interval: 1m
    input_series:
      - {series: 'hookrail_worker_concurrency', values: 256+0x20}
      - {series: 'hookrail_metrics_up', values: 1+0x20}
      - {series: 'hookrail_worker_audit_backlog', values: 40+0x20}
      - {series: 'hookrail_unrecorded_calls_total{cause="dropped"}', values: 7+0x20}
      - {series: 'hookrail_decisions_total{code="audit_unavailable"}', values: 7+0x20}
      - {series: 'hookrail_storage_used_ratio', values: 0.7+0x20}
      - {series: 'hookrail_audit_stream_bytes', values: 70+0x20}
      - {series: 'hookrail_audit_stream_limit_bytes', values: 100+0x20}
      - {series: 'hookrail_worker_shed_total', values: 7+0x20}
      - {series: 'hookrail_hook_runs_total{hook="h", outcome="continue"}', values: 0+1000x20}
      - {series: 'hookrail_hook_runs_total{hook="h", outcome="timeout"}', values: 0+5x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="0.1"}', values: 0+1000x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="1"}', values: 0+1000x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="+Inf"}', values: 0+1000x20}
      - {series: 'hookrail_worker_reload_refused', values: 0+0x20}
      - {series: 'hookrail_metrics_lag_messages', values: 500+0x20}
      - {series: 'hookrail_observer_lag_records{observer="o"}', values: 500+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'hookrail_worker_concurrency', values: 256+0x20}
      - {series: 'hookrail_metrics_up', values: 1+0x20}
      - {series: 'hookrail_worker_audit_backlog', values: 5000+0x20}
      - {series: 'hookrail_unrecorded_calls_total{cause="dropped"}', values: 0+7x20}
      - {series: 'hookrail_decisions_total{code="audit_unavailable"}', values: 0+7x20}
      - {series: 'hookrail_audit_stream_bytes', values: 90+0x20}
      - {series: 'hookrail_audit_stream_limit_bytes', values: 100+0x20}
      - {series: 'hookrail_worker_shed_total', values: 0+7x20}
      - {series: 'hookrail_hook_runs_total{hook="h", outcome="continue"}', values: 0+1000x20}
      - {series: 'hookrail_hook_runs_total{hook="h", outcome="timeout"}', values: 0+50x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="0.1"}', values: 0+900x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="1"}', values: 0+1000x20}
      - {series: 'hookrail_decision_duration_seconds_bucket{le="+Inf"}', values: 0+1000x20}
      - {series: 'hookrail_worker_reload_refused', values: 1+0x20}
      - {series: 'hookrail_worker_unreadable_rows', values: 1+0x20}
      - {series: 'hookrail_metrics_lag_messages', values: 200000+0x20}
      - {series: 'hookrail_observer_lag_records{observer="o"}', values: 20000+0x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HookrailAuditRefusing"}', value: 1}
          - {labels: '{alertname="HookrailCallsUnrecorded"}', value: 1}
          - {labels: '{alertname="HookrailAuditTimingOut"}', value: 1}
          - {labels: '{alertname="HookrailAuditStreamFilling"}', value: 1}
          - {labels: '{alertname="HookrailShedding"}', value: 1}
          - {labels: '{alertname="HookrailHookFailing"}', value: 1}
          - {labels: '{alertname="HookrailSlowDecisions"}', value: 1}
          - {labels: '{alertname="HookrailReloadRefused"}', value: 1}
          - {labels: '{alertname="HookrailStateUnreadable"}', value: 1}
          - {labels: '{alertname="HookrailMetricsBehind"}', value: 1}
          - {labels: '{alertname="HookrailObserverBehind"}', value: 1}

  - name: the first unrecorded calls, whose series starts above zero
    interval: 1m
    input_series:
      - {series: 'hookrail_unrecorded_calls_total{cause="dropped", pod="a"}', values: _x10 7+0x20}
    promql_expr_test:
      - expr: ALERTS{alertname="HookrailCallsUnrecorded"}
        eval_time: 12m
        exp_samples:
          - {labels: 'ALERTS{alertname="HookrailCallsUnrecorded", alertstate="firing", cause="dropped", severity="critical"}', value: 1}
      - expr: ALERTS{alertname="HookrailCallsUnrecorded"}
        eval_time: 17m
        exp_samples: []

  - name: another consumer takes over with the same total, after a pause
    interval: 1m
    input_series:
      - {series: 'hookrail_unrecorded_calls_total{cause="dropped", pod="a"}', values: 7+0x10 stale}
      - {series: 'hookrail_unrecorded_calls_total{cause="dropped", pod="b"}', values: _x25 7+0x10}
    promql_expr_test:
      - expr: ALERTS{alertname="HookrailCallsUnrecorded"}
        eval_time: 27m
        exp_samples: []

  - name: serve with no size limit, on a disk that is 85% full
    interval: 1m
    input_series:
      - {series: 'hookrail_audit_stream_bytes', values: 70+0x20}
      - {series: 'hookrail_storage_used_ratio', values: 0.85+0x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="HookrailAuditStreamFilling", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 1}]

  - name: nothing is running
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HookrailNoWorkers"}', value: 1}
          - {labels: '{alertname="HookrailConsumerDown"}', value: 1}
