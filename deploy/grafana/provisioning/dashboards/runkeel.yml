apiVersion: 1
providers:
  - name: runkeel
    type: file
    options:
      path: /etc/grafana/dashboards
