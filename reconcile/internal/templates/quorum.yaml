# A replicated queue. RabbitMQ 4 gives up on a message after 20 redeliveries;
# deadLetter keeps such a message in billing.dlq.
virtualHosts:
  - name: shop
    exchanges:
      - name: orders
        type: topic
    queues:
      - name: billing
        type: quorum
        deadLetter: true
        bindings:
          - {exchange: orders, routingKey: order.placed}
    tests:
      - {exchange: orders, routingKey: order.placed, expect: [billing]}
