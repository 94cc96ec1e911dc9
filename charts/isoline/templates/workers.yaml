{{- if .Values.worker.enabled }}
{{- include "isoline.role" (dict "root" . "component" "worker" "settings" .Values.worker "port" 7421 "args" (list "worker") "variables" dict) }}
{{- end }}
