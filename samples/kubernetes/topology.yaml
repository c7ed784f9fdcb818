virtualHosts:
  - name: shop
    exchanges:
      - name: orders
    queues:
      - name: billing
        type: quorum
        deadLetter: true
        bindings:
          - {exchange: orders, routingKey: order.placed.*}
