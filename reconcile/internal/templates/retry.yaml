# A message that fails comes back after 10 seconds, then after 2 minutes.
# If it fails a third time, it is kept in billing.dlq.
virtualHosts:
  - name: shop
    exchanges:
      - name: orders
        type: topic
    queues:
      - name: billing
        type: quorum
        retry: [10s, 2m]
        bindings:
          - {exchange: orders, routingKey: order.placed}
    tests:
      - {exchange: orders, routingKey: order.placed, expect: [billing]}
