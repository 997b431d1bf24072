apiVersion: apps/v1
kind: Deployment
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
  annotations:
    # For `gpusweep plan --check`.
    gpusweep.dev/queues: {{ join "," (.Values.queues | default list) | quote }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "gpusweep.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpusweep.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "gpusweep.name" . }}
      {{- $nonRoot := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- toYaml (.Values.podSecurityContext | default $nonRoot) | nindent 8 }}
      # A standby is of most use on another node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "gpusweep.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "gpusweep.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            {{- range .Values.workerImagePullSecrets }}
            - {{ printf "--image-pull-secrets=%s" .name | quote }}
            {{- end }}
            - --lease={{ include "gpusweep.name" . }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with (.Values.metrics).maxSeries }}
            - --max-series={{ int64 . }}
            {{- end }}
          env:
            # For agents and clients.
            - {name: GPUSWEEP_IMAGE, value: {{ include "gpusweep.image" . | quote }}}
            - {name: RUST_LOG, value: {{ .Values.logLevel | quote }}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Says whether to listen on IPv4 or IPv6.
            - name: GPUSWEEP_POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if and (.Values.podDisruptionBudget).enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "gpusweep.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "gpusweep.selector" . | nindent 6 }}
{{- end }}
