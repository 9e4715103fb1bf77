# Prometheus alerting rules. `max by` keeps an alert's identity when the operator's pod is replaced.
groups:
  - name: hypersweep
    rules:
      - alert: HyperSweepOperatorDown
        expr: absent(hypersweep_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No HyperSweep operator holds the Lease.
          description: Trials train up to their next rung and then wait, holding their GPUs. Look at the operator's pod.
      - alert: HyperSweepJournalSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(hypersweep_journal_append_seconds_bucket[10m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Journal writes take over a second.
          description: Every decision waits for its write. Look at the API server and etcd.
      - alert: HyperSweepBlocked
        expr: max by (sweep_namespace, sweep, reason) (hypersweep_sweep_blocked)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sweep_namespace }}/{{ $labels.sweep }} is blocked: {{ $labels.reason }}."
          description: The sweep's Blocked condition gives the cause and how to fix it.
      - alert: HyperSweepFailed
        # It fires for one hour only, because a failed sweep stays until somebody deletes it.
        expr: >-
          max by (sweep_namespace, sweep) (hypersweep_sweep_phase{phase="Failed"})
          unless max by (sweep_namespace, sweep) (last_over_time(hypersweep_sweep_phase{phase="Failed"}[1h] offset 1h))
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sweep_namespace }}/{{ $labels.sweep }} has failed."
          description: The sweep's Failed condition gives the cause.
      - alert: HyperSweepTrialsFailing
        expr: >-
          (max by (sweep_namespace, sweep) (hypersweep_trials{state="failed"}) >= 5)
          > sum by (sweep_namespace, sweep) (max by (sweep_namespace, sweep, state) (hypersweep_trials)) / 2
          and on (sweep_namespace, sweep) hypersweep_sweep_phase{phase="Running"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Most trials of {{ $labels.sweep_namespace }}/{{ $labels.sweep }} have failed."
          description: The sweep's TrialFailure condition has the last one's exit code and output.
      - alert: HyperSweepInterruptedOften
        expr: sum by (sweep_namespace, sweep) (increase(hypersweep_interruptions_total[30m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Pods of {{ $labels.sweep_namespace }}/{{ $labels.sweep }} keep being evicted or preempted."
          description: Each loss costs a restart. Raise the pods' priority, or lower storage.interval.
