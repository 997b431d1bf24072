{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "gpusweep.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8080}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    # A policy cannot select the API server, so it is named by its ports.
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts | default (list 443 6443) }}
        - {port: {{ . }}}
        {{- end }}
        - {port: 53, protocol: UDP}
        - {port: 53}
    # The control ports of routers, servers and clients.
    - ports: [{port: 16999}, {port: 17000}, {port: 22000}]
      to:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/managed-by: gpusweep}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- range .Values.namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "gpusweep.name" $ }}-workers
  namespace: {{ quote . }}
  labels: {{- include "gpusweep.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/managed-by: gpusweep}
  # Egress is left open: servers download their models.
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 16999}, {port: 17000}, {port: 22000}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "gpusweep.selector" $ | nindent 14 }}
    # Clients to servers, and the nodes of one replica to each other, on ports that the sweep chooses.
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/managed-by: gpusweep}
{{- end }}
{{- end }}
