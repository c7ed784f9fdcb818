location:
  name: oslo
  federationUri: amqps://link:${LINK_PASSWORD}@oslo.example.com
broker:
  managementUrl: https://oslo.example.com:15671
variables:
  CITY: oslo
