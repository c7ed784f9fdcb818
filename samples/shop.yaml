# An online shop: billing retries a failed order twice, then keeps it as a dead letter.
virtualHosts:
  - name: shop
    exchanges:
      - name: orders
    queues:
      - name: billing
        type: quorum
        retry:
          steps:
            - delay: 1s
            - delay: 2s
        bindings:
          - {exchange: orders, routingKey: order.placed.*}
      - name: audit
        bindings:
          - {exchange: orders, routingKey: "#"}
