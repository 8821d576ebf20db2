# For docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: streamer
    honor_labels: true
    static_configs:
      - targets: [informer:8080, processor:8080, evictor:8080]
