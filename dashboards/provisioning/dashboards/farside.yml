apiVersion: 1
providers:
  - name: farside
    folder: Farside
    type: file
    options:
      path: /usr/share/farside/dashboards
