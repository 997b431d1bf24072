apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gpusweep.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "gpusweep.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "gpusweep.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpusweep.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gpusweep.name" . }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "gpusweep.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --image={{ include "gpusweep.image" . }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --lease={{ include "gpusweep.name" . }}
          env:
            - {name: RUST_LOG, value: {{ .Values.logLevel | quote }}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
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
      {{- with pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
