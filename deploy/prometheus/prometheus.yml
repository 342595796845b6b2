# For a control service on the host `control` and a gateway on the host `gateway`.
# Copy this folder's files, and put a token with the scope `metrics` into the copy of farside-token,
# which is empty here. The control service refuses a scrape that shows a wrong token.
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
