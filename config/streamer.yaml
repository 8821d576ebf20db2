# A sample for a fleet. Every key is optional; docs/settings.md describes them all.
# See what it comes to: `streamer config check config/streamer.yaml --cluster prod-eu`.
brokers: localhost:9092

# Scopes apply in order, and each changes only what it names. Running roles pick up changes to them.
policy:
  # The whole fleet.
  - rules:
      Duplicates: evict
    protections:
      ScratchVolume: false

  # Production moves more slowly, and only while people are at work.
  - match:
      clusters: [prod-*]
    settle: 5m
    limits:
      perCluster: 20
    windows:
      - cron: 0 9 * * Mon-Fri
        duration: 7h
        timeZone: Europe/Berlin

  # These pods still count for their neighbours' rules, whatever their scope says.
  - match:
      namespaces: [payments]
      labels: tier in (db,queue)
    rules:
      Duplicates: report
      SingleNode: report
