# The operator keeps its certificate here. It exists beforehand because RBAC cannot limit a create to one name.
apiVersion: v1
kind: Secret
metadata: {{- include "hypersweep.metadata" . | nindent 2 }}
type: Opaque
