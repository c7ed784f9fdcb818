# Retries with named steps, and a dead-letter queue with a name and a lifetime of its own.
virtualHosts:
  - name: shop
    exchanges:
      - name: orders
        type: topic
    queues:
      - name: billing
        type: quorum
        retry:
          steps:
            - {name: soon, delay: 10s}
            - {name: later, delay: 10m}
        deadLetter:
          queueName: billing.failed
          ttl: 14d # without it, dead letters are kept for ever
        bindings:
          - {exchange: orders, routingKey: order.placed}
    tests:
      - {exchange: orders, routingKey: order.placed, expect: [billing]}
