{{/* Names the Deployment, its account, its Service, its Lease and its Secret. */}}
{{- define "hypersweep.name" -}}
{{- ternary .Release.Name (printf "%s-hypersweep" .Release.Name) (contains "hypersweep" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* Names objects outside the release's namespace, where two releases of the same name could collide. */}}
{{- define "hypersweep.sharedName" -}}
{{ include "hypersweep.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* A values file turns a tag of digits into a float, which would print as 2.0261e+07. */}}
{{- define "hypersweep.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}:{{ if kindIs "string" $tag }}{{ $tag }}{{ else }}{{ int64 $tag }}{{ end }}
{{- end }}

{{- define "hypersweep.selector" -}}
app.kubernetes.io/name: hypersweep
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "hypersweep.labels" -}}
{{ include "hypersweep.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "hypersweep.metadata" -}}
name: {{ include "hypersweep.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "hypersweep.labels" . | nindent 2 }}
{{- end }}

{{- define "hypersweep.subjects" -}}
- kind: ServiceAccount
  name: {{ include "hypersweep.name" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
