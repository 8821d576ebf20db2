"""The log on a Kafka broker. Only this package imports aiokafka."""
