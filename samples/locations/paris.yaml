location:
  name: paris
  federationUri: amqps://link:${LINK_PASSWORD}@paris.example.com
broker:
  managementUrl: https://paris.example.com:15671
variables:
  CITY: paris
virtualHosts:
  - name: shop
    queues:
      - name: audit
        bindings:
          - {exchange: events, routingKey: "#"}
