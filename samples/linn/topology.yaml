# What Linn.Common.Messaging.RabbitMQ declares for the queue and exchange
# "notifications" with two additional bindings. The arguments are spelt out, in
# place of deadLetter, because Linn dead-letters with an empty key: so this file
# matches a broker that Linn has set up, and nothing needs a migration.
virtualHosts:
  - name: ${SPHERE_RABBITMQ_AMQP_VHOST:-/}
    exchanges:
      - {name: notifications.x, type: direct}
      - {name: notifications.dlx, type: fanout}
      - {name: payments.x, type: direct}
      - {name: shipping.x, type: direct}
    queues:
      - name: notifications.q
        arguments:
          x-dead-letter-exchange: notifications.dlx
          x-dead-letter-routing-key: ""
        bindings:
          - {exchange: notifications.x, routingKey: notification.email}
          - {exchange: payments.x, routingKey: payment.completed}
          - {exchange: shipping.x, routingKey: shipment.dispatched}
      - name: notifications.dlq
        bindings:
          - {exchange: notifications.dlx, routingKey: ""}
