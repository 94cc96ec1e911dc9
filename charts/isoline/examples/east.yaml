# The workers of one location. See docs/locations.md.
kafka:
  brokers: kafka.centre.example.org:9093
  propertiesSecret: { name: kafka-centre, key: client.properties }
location:
  name: east
  brokers: kafka.east.example.org:9093
  propertiesSecret: { name: kafka-east, key: client.properties }
coordinator:
  enabled: false
