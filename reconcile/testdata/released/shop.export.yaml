users:
  - name: admin
    password: ${RABBITMQ_ADMIN_PASSWORD:-}
    tags: [administrator]
  - name: recorded-user
    password: ${RABBITMQ_RECORDED_USER_PASSWORD:-}
    tags: [monitoring]
virtualHosts:
  - name: recorded-vhost
    description: The shop in prod
    tags: [shop]
    limits:
      maxQueues: 500
    exchanges:
      - name: commands
        type: direct
      - name: ledger.partitions
        type: direct
      - name: orders
        arguments:
          alternate-exchange: unroutable
      - name: reminders.delay
        type: fanout
      - name: tiers
        type: headers
        arguments:
          alternate-exchange: unroutable
      - name: unroutable
        type: fanout
    queues:
      - name: audit
        ttl: 1d
        deadLetter:
          exchangeType: topic
          ttl: 30d
      - name: billing
        type: quorum
        retry: [1ms, 2ms]
        bindings:
          - {exchange: orders, routingKey: order.placed.*}
      - name: history
        type: stream
        arguments:
          x-max-age: 7D
      - name: ledger.p0
        arguments:
          x-single-active-consumer: true
        deadLetter:
          queueName: ledger.failed
        bindings:
          - {exchange: ledger.partitions, routingKey: ledger.p0}
      - name: ledger.p1
        arguments:
          x-single-active-consumer: true
        deadLetter:
          queueName: ledger.failed
        bindings:
          - {exchange: ledger.partitions, routingKey: ledger.p1}
      - name: mail
        retry:
          - 1ms
          - {name: slow, delay: 1d}
        bindings:
          - {exchange: commands, routingKey: mail}
          - exchange: orders
            routingKeys: [order.paid, user.#]
      - name: mail.debug
        ttl: 1h
        bindings:
          - {exchange: commands, routingKey: mail}
          - exchange: orders
            routingKeys: [order.paid, user.#]
      - name: orders.debug
        ttl: 1h
        bindings:
          - exchange: orders
            routingKeys: [cart.abandoned, order.paid, order.placed.*, user.#]
      - name: parked
        arguments:
          x-max-priority: 5
      - name: reminders
        deadLetter:
          destinationType: queue
          queueName: parked
        bindings:
          - {exchange: reminders.delay, routingKey: ''}
      - name: reminders.delay
        ttl: 1h
        arguments:
          x-dead-letter-exchange: reminders.delay
        bindings:
          - {exchange: orders, routingKey: cart.abandoned}
      - name: unroutable
        bindings:
          - {exchange: unroutable, routingKey: ''}
    bindings:
      - sourceExchange: amq.topic
        destination: orders
        destinationType: exchange
        routingKey: '#'
      - sourceExchange: tiers
        destination: audit
        arguments:
          tier: 2
          urgent: true
          x-match: any
    permissions:
      - user: admin
        configure: .*
        write: .*
        read: .*
      - user: recorded-user
        write: .*
        read: .*
    topicPermissions:
      - user: recorded-user
        exchange: amq.topic
        write: ^order\.
        read: .*
    policies:
      - name: parked
        pattern: ^parked$
        applyTo: queues
        priority: 1
        definition:
          max-length: 1000
    operatorPolicies:
      - name: cap
        pattern: ^history$
        definition:
          max-length-bytes: 1000000000
    shovels:
      - name: archive
        sourceUri: amqp:///recorded-vhost
        destinationUri: amqp:///recorded-vhost
        options:
          dest-exchange: amq.fanout
          src-queue: parked
