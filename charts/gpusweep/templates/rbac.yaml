{{- $name := include "gpusweep.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
{{- range $namespace := .Values.namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- /* The release's namespace may be a chosen one, and has the Role for the Lease. */}}
{{- $role := ternary $name (printf "%s-sweeps" $name) (empty $namespace) }}
---
# The operator reads no Secret, and cannot exec into a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "gpusweep.labels" $ | nindent 4 }}
rules:
  # Sweeps are the user's: the operator only reads them and reports on them.
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps]
    verbs: [list, watch]
  - apiGroups: [gpusweep.dev]
    resources: [inferencesweeps/status]
    verbs: [patch]
  # It makes the trials, adopts orphaned ones, and deletes those that an edit drops before they ran.
  - apiGroups: [gpusweep.dev]
    resources: [inferencetrials]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gpusweep.dev]
    resources: [inferencetrials/status]
    verbs: [update]
  # Scouts, servers and clients.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  # The last words of a container whose agent died with its server.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # For a sweep with a deviceClass. Its pods' claims are made from these.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [create, deletecollection]
  {{- $queues := $.Values.queues | default list }}
  {{- if has "kueue" $queues }}
  # A trial's Workload says why it waits, and holds its quota until it is deleted.
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [get, delete]
  - apiGroups: [kueue.x-k8s.io]
    resources: [localqueues]
    verbs: [get]
  {{- end }}
  {{- range $queue, $group := dict "volcano" "scheduling.volcano.sh" "kai" "scheduling.run.ai" }}
  {{- if has $queue $queues }}
  # A PodGroup has a trial's servers scheduled together.
  - apiGroups: [{{ $group }}]
    resources: [podgroups]
    verbs: [get, create, delete]
  {{- if not $namespace }}
  - apiGroups: [{{ $group }}]
    resources: [queues]
    verbs: [get]
  {{- end }}
  {{- end }}
  {{- end }}
  {{- if not $namespace }}
  # They say how many devices of a class each node has.
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [get]
  # Their size says how far to spread replicas, and their labels which GPUs they have.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "gpusweep.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
# Leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
rules:
  # Creation cannot be limited by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
