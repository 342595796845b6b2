# For a control service on the host `control` and a gateway on the host `gateway`.
# The file farside-token beside this one holds a token with the scope `metrics`. Without it the
# control service leaves out all that names a job.
global:
  scrape_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: farside-services
    authorization: {type: Bearer, credentials_file: farside-token}
    static_configs:
      - targets: ["control:9400", "gateway:9401"]

  # The agents of jobs that have FARSIDE_METRICS.
  - job_name: farside-agents
    http_sd_configs:
      - url: http://control:9400/targets
        refresh_interval: 5s
        authorization: {type: Bearer, credentials_file: farside-token}
    relabel_configs:
      - {source_labels: [__meta_farside_host], target_label: host}
