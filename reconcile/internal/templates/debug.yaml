# Copies to look at: orders.debug gets all that the exchange routes, and
# billing.debug all that the queue gets. DEBUG_QUEUES=false leaves them out.
debugQueues:
  enabled: ${DEBUG_QUEUES:-true}
  ttl: 1h

virtualHosts:
  - name: shop
    exchanges:
      - name: orders
        type: topic
        debugQueue: true
    queues:
      - name: billing
        debugQueue: true
        bindings:
          - {exchange: orders, routingKey: order.placed}
    tests:
      - {exchange: orders, routingKey: order.placed, expect: [billing]}
