# In a pattern, * stands for one word and # for any number. Quote a pattern that starts with either.
virtualHosts:
  - name: shop
    unroutable: true # what no binding matches is kept in the queue "unroutable"
    queueDefaults:
      type: quorum
      deadLetter: true
    exchanges:
      - name: orders
        type: topic
    queues:
      - name: billing
        bindings:
          - {exchange: orders, routingKeys: [order.placed.*, order.refunded.*]}
      - name: customs
        bindings:
          - {exchange: orders, routingKey: order.*.overseas}
      - name: audit
        bindings:
          - {exchange: orders, routingKey: "order.#"}
    tests:
      - {exchange: orders, routingKey: order.placed.overseas, expect: [billing, customs, audit]}
      - {exchange: orders, routingKey: order.shipped.home, expect: [audit]}
      - {exchange: orders, routingKey: invoice.sent, expect: [unroutable]}
