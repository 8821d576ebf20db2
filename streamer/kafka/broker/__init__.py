"""Implements the log on Kafka brokers. Only this package imports aiokafka."""
