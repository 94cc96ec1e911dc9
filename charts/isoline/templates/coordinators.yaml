{{- if .Values.coordinator.enabled }}
{{- $variables := dict "ISOLINE_EVENTS_FORMAT" .Values.coordinator.eventsFormat }}
{{- $role := dict "root" . "component" "coordinator" "settings" .Values.coordinator "port" 7420 "args" (list "coordinator") "variables" $variables }}
{{- include "isoline.role" $role }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "isoline.metadata" $role | nindent 2 }}
spec:
  selector:
    {{- include "isoline.selector" $role | nindent 4 }}
  ports:
    - { name: http, port: 7420, targetPort: http }
{{- end }}
