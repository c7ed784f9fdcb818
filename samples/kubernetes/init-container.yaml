# Holds a service back until the broker has its topology. It waits as the service's
# own user, who needs the management tag and no right to configure or write.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: billing}
  template:
    metadata:
      labels: {app.kubernetes.io/name: billing}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: topology, configMap: {name: sprmq-topology}}]
      initContainers:
        - name: topology
          image: sprmq
          env:
            - {name: SPHERE_RABBITMQ_MODE, value: wait}
            - {name: SPHERE_RABBITMQ_TOPOLOGY_FILE, value: /topology}
            - {name: SPHERE_RABBITMQ_TIMEOUT, value: 5m}
          envFrom: [{secretRef: {name: billing}}]
          volumeMounts: [{name: topology, mountPath: /topology, readOnly: true}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
      containers:
        - name: billing
          image: registry.example.com/billing:v1 # your service
          envFrom: [{secretRef: {name: billing}}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
