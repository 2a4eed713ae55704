rule_files: [../../../deploy/watch/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: an alert holds while berth is down and while it starts, and clears on a fresh answer
    interval: 1m
    input_series:
      - {series: 'berth_watch_stale{pod="a"}', values: 0x10 stale}
      - {series: 'berth_watch_lag_seconds{pod="a"}', values: 0x10 stale}
      - {series: 'berth_drill_workload_fails{pod="a", loss="zone", workload_namespace="shop", workload="Deployment/web"}', values: 1x10 stale}
      - {series: 'berth_drill_workload_fails{pod="a", loss="node", workload_namespace="shop", workload="Deployment/db"}', values: 1x10 stale}
      - {series: 'berth_watch_stale{pod="b"}', values: _x60 1x9 0x10}
      - {series: 'berth_watch_lag_seconds{pod="b"}', values: _x60 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: BerthWorkloadWouldNotSurviveZone}
      - eval_time: 6m
        alertname: BerthWorkloadWouldNotSurviveZone
        exp_alerts: &web
          - exp_labels: {severity: warning, workload_namespace: shop, workload: Deployment/web}
            exp_annotations:
              summary: shop/Deployment/web no longer survives the loss of a zone
              description: berth drill -n shop says which zone, and why.
      - {eval_time: 50m, alertname: BerthWorkloadWouldNotSurviveZone, exp_alerts: *web}
      - {eval_time: 68m, alertname: BerthWorkloadWouldNotSurviveZone, exp_alerts: *web}
      - {eval_time: 72m, alertname: BerthWorkloadWouldNotSurviveZone}
      - {eval_time: 10m, alertname: BerthWatchStale}
      - eval_time: 17m
        alertname: BerthWatchStale
        exp_alerts: &stale
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "berth watch is down, cut off or far behind, so its other alerts are not current"}
      - {eval_time: 68m, alertname: BerthWatchStale, exp_alerts: *stale}
      - {eval_time: 72m, alertname: BerthWatchStale}

  - name: after a restart, an alert holds for as long as its workload is undecided, and that raises none
    interval: 1m
    input_series:
      - {series: 'berth_watch_stale{pod="a"}', values: 0x10 stale}
      - {series: 'berth_drill_workload_fails{pod="a", loss="zone", workload_namespace="shop", workload="Deployment/web"}', values: 1x10 stale}
      - {series: 'berth_watch_stale{pod="b"}', values: _x12 0x30}
      - {series: 'berth_drill_workload_undecided{pod="b", loss="zone", workload_namespace="shop", workload="Deployment/web"}', values: _x12 1x18 stale}
      - {series: 'berth_drill_workload_undecided{pod="b", loss="zone", workload_namespace="shop", workload="Deployment/api"}', values: _x12 1x30}
    alert_rule_test:
      - {eval_time: 29m, alertname: BerthWorkloadWouldNotSurviveZone, exp_alerts: *web}
      - {eval_time: 33m, alertname: BerthWorkloadWouldNotSurviveZone}

  - name: rounds that do not end are stale too
    interval: 1m
    input_series:
      - {series: berth_watch_stale, values: 0x20}
      - {series: berth_watch_lag_seconds, values: 0+60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: BerthWatchStale}
      - {eval_time: 16m, alertname: BerthWatchStale, exp_alerts: *stale}

  - name: workloads past the bound, doubts and disagreements
    interval: 1m
    input_series:
      - {series: 'berth_drill_failing_workloads{loss="zone"}', values: 1x9 4x30}
      - {series: 'berth_drill_workload_fails{loss="zone", workload_namespace="shop", workload="Deployment/web"}', values: 1x40}
      - {series: 'berth_drill_doubts{kind="gaps"}', values: 1x40}
      - {series: 'berth_drill_doubts{kind="luck"}', values: 0x40}
      - {series: 'berth_shadow_decisions_total{decision="binding", result="raced"}', values: 0+1x40}
      - {series: 'berth_shadow_decisions_total{decision="binding", result="disagreed"}', values: 0x9 1x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: BerthMoreWorkloadsWouldNotSurviveZone}
      - eval_time: 16m
        alertname: BerthMoreWorkloadsWouldNotSurviveZone
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 3 more workloads than have alerts would not survive the loss of a zone}
      - eval_time: 31m
        alertname: BerthCannotVouch
        exp_alerts:
          - exp_labels: {severity: info, kind: gaps}
            exp_annotations: {summary: The drills have doubts of the kind gaps; berth drill lists them}
      - {eval_time: 9m, alertname: BerthDisagreesWithScheduler}
      - eval_time: 11m
        alertname: BerthDisagreesWithScheduler
        exp_alerts:
          - exp_labels: {severity: info, decision: binding}
            exp_annotations: {summary: berth disagrees with a decision (binding) of the scheduler; its log names the pod}
