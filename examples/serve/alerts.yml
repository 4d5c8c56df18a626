# Prometheus rules for `frazil serve`, and for `frazil run --http-port`. Fit the limits to your load.
groups:
  - name: frazil
    rules:
      - alert: FrazilDown
        expr: up{job="frazil"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: FrazilSinkFailing
        # A sink that tries again is briefly without an error, so this looks at the share of time.
        expr: avg_over_time(frazil_sink_has_error[5m]) > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sink {{ $labels.sink }} is stalled or has failed. frazil.sinks has the error."

      - alert: FrazilSinkNotCommitting
        expr: >
          min_over_time(frazil_sink_uncommitted_records[30m]) > 0
          and increase(frazil_sink_records_total[30m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sink {{ $labels.sink }} has held records for 30 minutes with no commit."

      - alert: FrazilSinkFallingBehind
        expr: >
          (frazil_sink_lag_records > 100000 and deriv(frazil_sink_lag_records[15m]) > 0)
          or frazil_sink_lag_seconds > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The sink {{ $labels.sink }} does not keep up with its source."

      - alert: FrazilDeadLetters
        expr: increase(frazil_sink_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sink {{ $labels.sink }} has set records aside as dead letters."

      - alert: FrazilUpkeepFailing
        expr: frazil_sink_upkeep_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Upkeep for {{ $labels.sink }} fails. frazil.upkeep_runs has the error."

      - alert: FrazilSpoolFilling
        expr: frazil_webhook_spool_bytes / frazil_webhook_spool_limit_bytes > 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The webhook {{ $labels.source }} will soon refuse records. Look at its sinks."
