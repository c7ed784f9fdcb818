virtualHosts:
  - name: ${VHOST}
    exchanges:
      - name: in
        type: ${TYPE:-topic}
        unroutable: true
    queues:
      - name: jobs
        bindings: [{exchange: in, routingKey: job.new}]
