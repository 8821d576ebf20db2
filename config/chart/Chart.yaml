apiVersion: v2
name: streamer
description: An event-driven descheduler for Kubernetes fleets, on Kafka
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
