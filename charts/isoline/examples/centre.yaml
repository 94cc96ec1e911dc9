# The centre of a fleet whose readings stay at two locations. See docs/locations.md.
kafka:
  brokers: kafka.centre.example.org:9093
  propertiesSecret: { name: kafka-centre, key: client.properties }
# It has no readings of its own.
worker:
  enabled: false
monitors:
  files:
    halls.toml: |
      [source]
      topic = "halls"
      locations = ["east", "west"]

      [[monitor]]
      name = "uneven-cooling"
      when = "stddev(temperature) > 1.6"
      window = "3m"
