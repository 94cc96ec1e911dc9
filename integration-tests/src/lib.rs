//! Real isoline processes on real Kafka.
