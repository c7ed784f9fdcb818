# Watches for drift; alerts.yaml has the rules for its metrics. With the mode apply it repairs what is safe to.
# For messages in Slack, add SPHERE_RABBITMQ_WEBHOOK_URL to the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sprmq-detector
spec:
  replicas: 1
  strategy: {type: Recreate} # two at once would send each message twice
  selector:
    matchLabels: {app.kubernetes.io/name: sprmq-detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sprmq-detector}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: topology, configMap: {name: sprmq-topology}}]
      containers:
        - name: sprmq
          image: sprmq
          env:
            - {name: SPHERE_RABBITMQ_MODE, value: drift}
            - {name: SPHERE_RABBITMQ_TOPOLOGY_FILE, value: /topology}
            - {name: SPHERE_RABBITMQ_SCHEDULE, value: "@every 1m"}
            - {name: SPHERE_RABBITMQ_LISTEN, value: ":9090"}
          envFrom: [{secretRef: {name: sprmq}}]
          volumeMounts: [{name: topology, mountPath: /topology, readOnly: true}]
          ports: [{name: metrics, containerPort: 9090}]
          livenessProbe: {httpGet: {path: /healthz, port: metrics}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
