variables:
  STAGE: ${STAGE:-prod}
naming: {queuePattern: "^[a-z.]+$"}
debugQueues: {enabled: true, ttl: 1h}
defaultPermissions: {write: .*, read: .*}
users:
  - {name: "${SERVICE_USER}", password: not-a-secret, tags: [monitoring]}
virtualHosts:
  - name: ${VHOST}
    description: The shop in ${STAGE}
    tags: [shop]
    defaultQueueType: classic
    limits: {maxQueues: 500}
    ignore: [scratch.*]
    unroutable: true
    queueDefaults: {deadLetter: true}
    exchanges:
      - {name: orders, debugQueue: true}
      - {name: commands, type: direct, unroutable: false}
      - {name: tiers, type: headers}
    queues:
      - name: billing
        type: quorum
        retry: [1ms, 2ms]
        bindings: [{exchange: orders, routingKey: order.placed.*}]
      - name: mail
        retry: {steps: [1ms, {delay: 1d, name: slow}]}
        debugQueue: true
        bindings: [commands, {exchange: orders, routingKeys: [order.paid, "user.#"]}]
      - name: audit
        ttl: 1d
        deadLetter: {exchangeType: topic, ttl: 30d}
        bindings: [{exchange: tiers, match: any, headers: {tier: 2, urgent: true}}]
      - name: reminders
        delay: 1h
        deadLetter: {destinationType: queue, queueName: parked}
        bindings: [{exchange: orders, routingKey: cart.abandoned}]
      - {name: parked, deadLetter: false, arguments: {x-max-priority: 5}}
      - {name: ledger, partitions: 2, deadLetter: {queueName: ledger.failed}}
      - {name: history, type: stream, arguments: {x-max-age: 7D}}
    bindings:
      - {sourceExchange: amq.topic, destination: orders, destinationType: exchange, routingKey: "#"}
    topicPermissions:
      - {user: "${SERVICE_USER}", exchange: amq.topic, write: ^order\., read: .*}
    policies:
      - {name: parked, pattern: ^parked$, applyTo: queues, priority: 1, definition: {max-length: 1000}}
    operatorPolicies:
      - {name: cap, pattern: ^history$, definition: {max-length-bytes: 1000000000}}
    shovels:
      - name: archive
        sourceUri: amqp:///${VHOST}
        destinationUri: amqp:///${VHOST}
        options: {src-queue: parked, dest-exchange: amq.fanout}
    tests:
      - {exchange: commands, routingKey: mail, expect: [mail, mail.debug]}
decommission:
  virtualHosts:
    - {name: "${VHOST}", queues: [legacy]}
