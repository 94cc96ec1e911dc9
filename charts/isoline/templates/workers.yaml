{{- $location := .Values.location }}
{{- $hasCluster := or $location.brokers $location.propertiesSecret }}
{{- if and $hasCluster (not $location.name) }}{{ fail "set location.name, or leave out the rest of location" }}{{ end }}
{{- if and $location.name (not $hasCluster) }}{{ fail "set location.brokers or location.propertiesSecret" }}{{ end }}
{{- if .Values.worker.enabled }}
{{- $settings := set (deepCopy .Values.worker) "sourceSecret" $location.propertiesSecret }}
{{- $variables := dict "ISOLINE_LOCATION" $location.name "ISOLINE_SOURCE_BROKERS" $location.brokers }}
{{- include "isoline.role" (dict "root" . "component" "worker" "settings" $settings "port" 7421 "args" (list "worker") "variables" $variables) }}
{{- end }}
