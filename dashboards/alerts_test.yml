# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a job stalls only when nothing moves
    interval: 1m
    input_series:
      - {series: 'farside_current_wait_seconds{farside_job="stuck",rank="0"}', values: 0+60x20}
      - {series: 'farside_operations_total{farside_job="stuck",rank="1"}', values: 7+0x20}
      - {series: 'farside_current_wait_seconds{farside_job="sends",rank="0"}', values: 0+60x20}
      - {series: 'farside_operations_total{farside_job="sends",rank="1"}', values: 0+9x20}
      - {series: 'farside_current_wait_seconds{farside_job="meets",rank="0"}', values: 0+60x20}
      - {series: 'farside_barriers_total{farside_job="meets",rank="1"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: FarsideJobStalled, eval_time: 9m}
      - alertname: FarsideJobStalled
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, farside_job: stuck}
            exp_annotations:
              summary: Job stuck has stalled
              description: A rank has waited 10 minutes, and none has communicated. Ask farside why.

  - name: a lost host is told for a while, and other failures are not
    interval: 1m
    input_series:
      - {series: 'farside_control_jobs_ended_total{outcome="host_lost"}', values: 0x4 1x20}
      - {series: 'farside_control_jobs_ended_total{outcome="rank_failed"}', values: 0+1x25}
    alert_rule_test:
      - {alertname: FarsideHostLost, eval_time: 4m}
      - alertname: FarsideHostLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A job has lost a host
              description: farside jobs --all lists the job, and farside why names the host.
      - {alertname: FarsideHostLost, eval_time: 20m}

  - name: a job that goes on without a host is told of until a while after its replacement
    interval: 1m
    input_series:
      - {series: 'farside_control_job_missing_hosts{farside_job="a"}', values: 0x4 1x2 0x20}
      - {series: 'farside_missing_hosts{farside_job="b",instance="x"}', values: 0x4 1x2 0x20}
      - {series: 'farside_missing_hosts{farside_job="whole",instance="y"}', values: 0x28}
    alert_rule_test:
      - {alertname: FarsideJobDegraded, eval_time: 4m}
      - alertname: FarsideJobDegraded
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, farside_job: a}
            exp_annotations:
              summary: Job a has lost a host, and goes on
              description: farside status names the host, and says whether it has been replaced.
          - exp_labels: {severity: warning, farside_job: b}
            exp_annotations:
              summary: Job b has lost a host, and goes on
              description: farside status names the host, and says whether it has been replaced.
      - {alertname: FarsideJobDegraded, eval_time: 15m}

  - name: the straggler is the rank that waits least
    interval: 1m
    input_series:
      - {series: 'farside_wait_seconds_total{farside_job="a",rank="0",cause="barrier"}', values: 0+30x20}
      - {series: 'farside_wait_seconds_total{farside_job="a",rank="1",cause="word"}', values: 0+33x20}
      - {series: 'farside_wait_seconds_total{farside_job="a",rank="2",cause="barrier"}', values: 0+1x20}
      - {series: 'farside_wait_seconds_total{farside_job="a",rank="2",cause="mutex"}', values: 0+40x20}
      - {series: 'farside_wait_seconds_total{farside_job="even",rank="0",cause="barrier"}', values: 0+30x20}
      - {series: 'farside_wait_seconds_total{farside_job="even",rank="1",cause="barrier"}', values: 0+25x20}
    alert_rule_test:
      - {alertname: FarsideStraggler, eval_time: 8m}
      - alertname: FarsideStraggler
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: info, farside_job: a, rank: "2"}
            exp_annotations:
              summary: Job a waits for rank 2
              description: Many ranks spend a quarter more of their time waiting than this one.

  - name: a job is judged apart from its namesake, even where half its ranks are slow
    interval: 1m
    input_series:
      - {series: 'farside_wait_seconds_total{namespace="x",farside_job="a",rank="0",cause="barrier"}', values: 0+27x20}
      - {series: 'farside_wait_seconds_total{namespace="x",farside_job="a",rank="1",cause="barrier"}', values: 0+0x20}
      - {series: 'farside_wait_seconds_total{namespace="y",farside_job="a",rank="1",cause="barrier"}', values: 0+27x20}
    alert_rule_test:
      - alertname: FarsideStraggler
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: info, namespace: x, farside_job: a, rank: "1"}
            exp_annotations:
              summary: Job a waits for rank 1
              description: Many ranks spend a quarter more of their time waiting than this one.

  - name: the control service is down while a gateway is up
    interval: 1m
    input_series:
      - {series: 'farside_info{role="control"}', values: 1x4 stale}
      - {series: 'farside_info{role="gateway"}', values: 1x20}
    alert_rule_test:
      - {alertname: FarsideControlDown, eval_time: 6m}
      - alertname: FarsideControlDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, role: control}
            exp_annotations:
              summary: The control service is down
              description: Running jobs go on, but none can start.

  - name: a history that cannot be written is told until it can
    interval: 1m
    input_series:
      - {series: farside_control_history_failing, values: 0 1x4 0x5}
    alert_rule_test:
      - {alertname: FarsideHistoryFailing, eval_time: 2m}
      - alertname: FarsideHistoryFailing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The control service cannot write its history
              description: farside doctor says why. What waits in memory is lost if the service stops.
      - {alertname: FarsideHistoryFailing, eval_time: 8m}

  - name: a gateway is not blamed for its clients' mistakes
    interval: 1m
    input_series:
      - {series: 'farside_grpc_calls_total{instance="a",grpc_service="GatewayService",code="OK"}', values: 0+90x20}
      - {series: 'farside_grpc_calls_total{instance="a",grpc_service="GatewayService",code="UNAVAILABLE"}', values: 0+10x20}
      - {series: 'farside_grpc_calls_total{instance="b",grpc_service="GatewayService",code="ABORTED"}', values: 0+1x20}
      - {series: 'farside_grpc_calls_total{instance="b",grpc_service="GatewayService",code="NOT_FOUND"}', values: 0+99x20}
    alert_rule_test:
      - {alertname: FarsideGatewayErrors, eval_time: 4m}
      - alertname: FarsideGatewayErrors
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Gateway a fails over 5% of its calls
              description: It cannot reach ranks or the control service, or has too many clients.
