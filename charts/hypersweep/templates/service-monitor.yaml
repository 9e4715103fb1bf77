{{- if .Values.serviceMonitor.enabled }}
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
      interval: {{ .Values.serviceMonitor.interval }}
      # A series' namespace is its sweep's, not the operator's.
      honorLabels: true
{{- end }}
