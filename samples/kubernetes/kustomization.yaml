# Keep the forms that you need, then: kubectl apply -k .
# The broker's address and login come from the Secrets sprmq and billing; docs/deploy.md shows how to make them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - job.yaml
  - cronjob.yaml
  - detector.yaml
  - init-container.yaml
images:
  - name: sprmq
    newName: registry.example.com/sprmq # where you pushed the image
    newTag: v1
configMapGenerator:
  - name: sprmq-topology
    files: [topology.yaml]
  - name: sprmq-alerts
    files: [alerts.yaml]
generatorOptions:
  disableNameSuffixHash: true # the detector reads a changed file without a restart
