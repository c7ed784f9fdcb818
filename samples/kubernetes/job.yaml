# Applies the topology once for each rollout.
apiVersion: batch/v1
kind: Job
metadata:
  name: sprmq-apply
  annotations:
    # helm --wait runs post hooks only once the pods are ready. If they wait for the
    # topology, make this pre-install,pre-upgrade and its ConfigMap an earlier hook.
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
spec:
  backoffLimit: 3
  ttlSecondsAfterFinished: 300 # a Job runs again only once it is gone
  podFailurePolicy: # only a failure of the broker or the system is worth another try
    rules:
      - {action: FailJob, onExitCodes: {operator: In, values: [1, 2, 4]}}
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
            - {name: SPHERE_RABBITMQ_MODE, value: apply}
            - {name: SPHERE_RABBITMQ_TOPOLOGY_FILE, value: /topology}
          envFrom: [{secretRef: {name: sprmq}}]
          volumeMounts: [{name: topology, mountPath: /topology, readOnly: true}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
