# Checks for drift each night. The Job fails, with exit code 5, if there is any.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sprmq-drift
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 900
      template:
        spec:
          restartPolicy: Never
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
              envFrom: [{secretRef: {name: sprmq}}]
              volumeMounts: [{name: topology, mountPath: /topology, readOnly: true}]
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
