//! Kafka clients and the worker.
