virtualHosts:
  - name: ${VHOST}
    exchanges: [{name: in}]
    queues:
      - name: jobs
        type: ${TYPE:-quorum}
        bindings: [{exchange: in, routingKey: job.new}]
    policies:
      - {name: cap, pattern: .*, applyTo: queues, definition: {max-length: 1000}}
