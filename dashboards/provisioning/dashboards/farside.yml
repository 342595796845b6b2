apiVersion: 1
providers:
  - name: farside
    folder: Farside
    type: file
    options:
      path: /var/lib/grafana/dashboards/farside
