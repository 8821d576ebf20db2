# Later releases must read this file to the same effect. Never change it: add another.
cluster: prod-eu
brokers: kafka-0:9092,kafka-1:9092
kubeconfig: /etc/streamer/kubeconfig
context: admin
listen: 127.0.0.1:8080
output: json
logLevel: warning
onlyRules: [Duplicates, TopologySpread, NodeTaints]
timings:
  heartbeat: 2s
  staleAfter: 20s
  commandLifetime: 1m30s
  replacementDeadline: 10m
  backoff: 1h
  breakerCooldown: 2m
  lease: 12s
policy:
  - rules:
      Duplicates: evict
      NodeTaints: {mode: off}
    protections: {ScratchVolume: false, Job: false}
    limits:
      window: 5m
      perNode: 1
      perNamespace: 2
      perCluster: 3
      perWorkloadDaily: 4
      inFlightPerNode: 6
      inFlightPerNamespace: 7
      inFlightPerCluster: 8
    settle: 0
    movableKinds: [CloneSet]
    schedulers: [default-scheduler, packer]
    margin: 20
    fitStrategy: MostAllocated
  - match: {clusters: [prod-*]}
    limits: {perCluster: 30}
    protections: {Job: true}
    windows:
      - {cron: 0 22 * * Mon-Fri, duration: 6h, timeZone: Europe/Berlin}
  - match:
      namespaces: [team-*]
      excludeNamespaces: [team-data]
      ownerKinds: [Deployment]
      labels: tier notin (db),!canary
      namespaceLabels: env=prod
    surge: true
