apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "streamer.metadata" (list . "settings") | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
data:
  settings.yaml: |
    {{- include "streamer.settings" . | nindent 4 }}
