# For docker-compose.yml.
apiVersion: 1
providers:
  - name: streamer
    options: {path: /etc/grafana/dashboards}
