virtualHosts:
  - name: ${VHOST}
    mesh: {exchanges: ^events$}
    exchanges: [{name: events}]
---
location: {name: paris, federationUri: "${PEER}"}
---
location: {name: oslo, federationUri: "${PEER}"}
