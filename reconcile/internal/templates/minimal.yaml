# One exchange, one queue, and a test that they are joined.
virtualHosts:
  - name: shop
    exchanges:
      - name: orders
        type: topic
    queues:
      - name: billing
        bindings:
          - {exchange: orders, routingKey: order.placed}
    tests:
      - {exchange: orders, routingKey: order.placed, expect: [billing]}
