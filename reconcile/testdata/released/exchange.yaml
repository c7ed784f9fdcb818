virtualHosts:
  - name: ${VHOST}
    exchanges:
      - name: in
        type: ${TYPE:-topic}
    queues:
      - name: jobs
        bindings: [{exchange: in, routingKey: job.new}]
