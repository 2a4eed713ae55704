# Prometheus rules for berth watch. They are also the spec of a PrometheusRule.
groups:
  - name: berth
    rules:
      # Once firing, it holds until a berth that is not stale says otherwise, and not merely because the loss has come about.
      - alert: BerthWorkloadWouldNotSurviveZone
        expr: |
          max by (workload_namespace, workload) (berth_drill_workload_fails{loss="zone"})
          or
          (
            max by (workload_namespace, workload) (ALERTS{alertname="BerthWorkloadWouldNotSurviveZone", alertstate="firing"})
            unless on () berth_watch_stale == 0
          )
          or
          (
            max by (workload_namespace, workload) (ALERTS{alertname="BerthWorkloadWouldNotSurviveZone", alertstate="firing"})
            and on (workload_namespace, workload) berth_drill_workload_undecided{loss="zone"}
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.workload_namespace }}/{{ $labels.workload }} no longer survives the loss of a zone"
          description: "berth drill -n {{ $labels.workload_namespace }} says which zone, and why."

      - alert: BerthMoreWorkloadsWouldNotSurviveZone
        expr: max(berth_drill_failing_workloads{loss="zone"} - count without (workload_namespace, workload) (berth_drill_workload_fails{loss="zone"})) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} more workloads than have alerts would not survive the loss of a zone"

      - alert: BerthWatchStale
        expr: absent(berth_watch_stale == 0 and berth_watch_lag_seconds < 600)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: berth watch is down, cut off or far behind, so its other alerts are not current

      - alert: BerthCannotVouch
        expr: max by (kind) (berth_drill_doubts) > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "The drills have doubts of the kind {{ $labels.kind }}; berth drill lists them"

      - alert: BerthDisagreesWithScheduler
        expr: sum by (decision) (increase(berth_shadow_decisions_total{result="disagreed"}[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: "berth disagrees with a decision ({{ $labels.decision }}) of the scheduler; its log names the pod"
