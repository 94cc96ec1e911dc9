# The workers of one location. See docs/locations.md.
kafka:
  brokers: kafka.centre.example.org:9093
  propertiesSecret: { name: kafka-centre, key: client.properties }
location:
  name: west
  brokers: kafka.west.example.org:9093
  propertiesSecret: { name: kafka-west, key: client.properties }
coordinator:
  enabled: false
