# Every location gets this file, and then its own. An event that is published in
# one reaches the queues of all. To check the folder:
#
#   LINK_PASSWORD=secret sprmq validate --file samples/locations
#
# To apply it, also set SPHERE_RABBITMQ_LOCATION_PARIS_USERNAME and
# SPHERE_RABBITMQ_LOCATION_PARIS_PASSWORD, and the same for OSLO.
users:
  - name: link
    password: ${LINK_PASSWORD}
    permissions: {configure: .*, write: .*, read: .*}
virtualHosts:
  - name: shop
    mesh:
      exchanges: ^events$
    queueDefaults: {type: quorum, deadLetter: true}
    exchanges:
      - name: events
    queues:
      - name: orders
        bindings:
          - exchange: events
            routingKey: order.${CITY}.*
