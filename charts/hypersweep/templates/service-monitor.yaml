{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "hypersweep.name" . }}
{{- $scraper := printf "%s-metrics" $name }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "hypersweep.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "hypersweep.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "hypersweep.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      tlsConfig:
        serverName: {{ $name }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ $name }}, key: ca.crt}
      authorization:
        credentials: {name: {{ $scraper }}, key: token}
      interval: {{ .Values.serviceMonitor.interval }}
      # Keeps the labels that the operator sets, so that a series has its sweep's namespace and not the operator's.
      honorLabels: true
---
# Prometheus scrapes as this account, which may read this operator's metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hypersweep.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hypersweep.labels" . | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: {{ $scraper }}}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hypersweep.labels" . | nindent 4 }}
rules:
  - apiGroups: [hypersweep.dev]
    resources: [metrics]
    resourceNames: [{{ $name }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $scraper }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "hypersweep.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $scraper }}}
subjects:
  - {kind: ServiceAccount, name: {{ $scraper }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
