apiVersion: v1
kind: Service
metadata: {{- include "hypersweep.metadata" . | nindent 2 }}
spec:
  selector: {{- include "hypersweep.selector" . | nindent 4 }}
  ports:
    - {name: trials, port: 8443, targetPort: trials}
    - {name: metrics, port: 8080, targetPort: metrics}
