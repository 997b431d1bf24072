image:
  # gpusweep's image, which `make image` builds. Agents and clients run from it too.
  repository: gpusweep
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. A sweep's pods get theirs from its server.podTemplate.
imagePullSecrets: []

# One operator leads; the others stand by.
replicas: 1

crds:
  # The CRDs are upgraded with the release, and kept when it is uninstalled, since deleting them
  # would delete every result. Turn this off if you apply crds/ yourself.
  install: true

# A filter such as `debug` or `info,kube=debug`.
logLevel: info,kube_runtime=warn

resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}

nodeSelector: {}
tolerations: []
affinity: {}
