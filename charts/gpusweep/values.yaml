image:
  # gpusweep's image, which `make image` builds. The operator and the pods of every sweep use it.
  repository: gpusweep
  # Defaults to the chart's appVersion. Quote it, since YAML reads 1.10 as 1.1.
  tag: ""
  # Pins the image, as in sha256:0123…. If it is set, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent

# Secrets for pulling gpusweep's image into the operator's pod, as [{name: …}].
imagePullSecrets: []
# Secrets for pulling it into the pods of a sweep. Each namespace with sweeps must have Secrets of these names.
workerImagePullSecrets: []

# The number of operator pods. One runs the sweeps, and another takes over if it fails.
replicas: 2

# Run sweeps only in these namespaces, which must exist. The chart then makes Roles there, and no
# ClusterRole. Empty means every namespace.
namespaces: []

# The kinds of queue that sweeps may name in placement.queue: any of kueue, volcano and kai. The operator
# gets rights only for these.
queues: []

crds:
  # Install and upgrade the CRDs with the release. Uninstalling keeps them, because deleting them would
  # delete every result. Turn this off if you apply crds/ yourself, or if another release installs them.
  install: true

userRoles:
  # Create the roles NAME-view and NAME-edit for your users. Anyone who can edit a sweep can run pods.
  create: true
  # Add them to Kubernetes' own view, edit and admin roles. This is ignored if `namespaces` is set.
  aggregate: true

# What the operator logs, such as `debug` or `info,kube=debug`.
logLevel: info,kube_runtime=warn,kube_client::client::builder=off

metrics:
  # The maximum number of series to export for sweeps. One measured point has about 40. Above the limit,
  # the trials of the oldest sweep are left out first.
  maxSeries: 50000

# Has Prometheus scrape the operator. This needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  # The labels that your Prometheus selects ServiceMonitors on, such as {release: kube-prometheus-stack}.
  labels: {}
  interval: 15s

# Installs the alerts in rules/alerts.yaml. This needs the Prometheus Operator.
prometheusRule:
  enabled: false
  # The labels that your Prometheus selects rules on.
  labels: {}

# Installs the dashboards as ConfigMaps, which Grafana's sidecar loads.
dashboards:
  enabled: true
  # The namespace in which the sidecar looks for dashboards. Defaults to the release's namespace.
  namespace: ""
  # The labels that the sidecar selects ConfigMaps on.
  labels: {grafana_dashboard: "1"}
  # Annotations for the ConfigMaps, such as {grafana_folder: gpusweep}.
  annotations: {}

# Lets the operator reach only the API server, DNS and the pods of its sweeps. If `namespaces` is set,
# those pods also accept traffic only from the operator and from each other.
networkPolicy:
  enabled: false
  # Who may read /metrics, as a NetworkPolicy's `from`. Empty means anyone.
  metricsFrom: []
  # The API server's ports: that of its Service, and the one that the Service forwards to.
  apiServerPorts: [443, 6443]
  # More egress rules for the operator. If a sweep's pods use hostNetwork, add one for the nodes' addresses.
  extraEgress: []

# With more than one replica, lets a node drain evict only one operator pod at a time.
podDisruptionBudget:
  enabled: true

# The remaining values are the usual pod settings, and apply to the operator's pod.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 512Mi}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# It names no user, so that OpenShift can choose one. Elsewhere it is the image's, 65532.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
