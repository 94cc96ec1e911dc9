apiVersion: v2
name: isoline
description: Watches conditions over a whole fleet on Kafka, without gathering the readings
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
keywords: [kafka, monitoring, alerting]
