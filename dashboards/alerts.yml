groups:
  - name: farside
    rules:
      - alert: FarsideJobStalled
        expr: |
          max by (namespace, farside_job) (farside_current_wait_seconds) > 600
          unless sum by (namespace, farside_job) (increase(farside_operations_total[10m])) > 0
          unless sum by (namespace, farside_job) (increase(farside_barriers_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.farside_job }} has stalled
          description: A rank has waited 10 minutes, and none has communicated. Ask farside why.

      # A job is abandoned when its only host is lost.
      - alert: FarsideHostLost
        expr: |
          sum by (namespace)
            (increase(farside_control_jobs_ended_total{outcome=~"host_lost|abandoned"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A job has lost a host
          description: farside jobs --all lists the job, and farside why names the host.

      # Agents tell of it too, for jobs whose control service is embedded.
      - alert: FarsideJobDegraded
        expr: |
          max by (namespace, farside_job) (max_over_time(farside_control_job_missing_hosts[5m])
            or max_over_time(farside_missing_hosts[5m])) > 0
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.farside_job }} has lost a host, and goes on
          description: farside status names the host, and says whether it has been replaced.

      # The causes left out do not wait for another rank's program to get somewhere.
      - record: farside:peer_wait:ratio_rate5m
        expr: |
          sum by (namespace, farside_job, rank) (rate(farside_least_wait_seconds_total[5m]))
          or sum by (namespace, farside_job, rank) (rate(farside_wait_seconds_total{cause!~"completion|mutex|control"}[5m]))

      - alert: FarsideStraggler
        expr: |
          quantile by (namespace, farside_job) (0.75, farside:peer_wait:ratio_rate5m)
          - on (namespace, farside_job) group_right farside:peer_wait:ratio_rate5m > 0.25
        for: 10m
        labels:
          severity: info
        annotations:
          summary: Job {{ $labels.farside_job }} waits for rank {{ $labels.rank }}
          description: Many ranks spend a quarter more of their time waiting than this one.

      # A job's embedded service has no such series.
      - alert: FarsideControlDown
        expr: absent(farside_info{role="control"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The control service is down
          description: Running jobs go on, but none can start.

      - alert: FarsideHistoryFailing
        expr: farside_control_history_failing > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The control service cannot write its history
          description: farside doctor says why. What waits in memory is lost if the service stops.

      # Not the codes for a client's own mistakes.
      - alert: FarsideGatewayErrors
        expr: |
          sum by (instance) (rate(farside_grpc_calls_total{grpc_service="GatewayService",
            code=~"UNAVAILABLE|ABORTED|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED|INTERNAL|UNKNOWN"}[5m]))
          / sum by (instance) (rate(farside_grpc_calls_total{grpc_service="GatewayService"}[5m]))
          > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Gateway {{ $labels.instance }} fails over 5% of its calls
          description: It cannot reach ranks or the control service, or has too many clients.
