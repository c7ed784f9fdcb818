# Four queues, ledger.p0 to ledger.p3, each with one active consumer. A publisher
# picks one by a key such as the account, so each account's messages stay in order.
virtualHosts:
  - name: shop
    queues:
      - name: ledger
        type: quorum
        partitions: 4
        deadLetter: true
    tests:
      - {exchange: ledger.partitions, routingKey: ledger.p2, expect: [ledger.p2]}
