{{- range $name, $sink := .Values.sinks }}
{{- $settings := deepCopy $.Values.sinkDefaults }}
{{- range $key, $value := $sink }}{{ $_ := set $settings $key $value }}{{ end }}
{{- $args := list "sink" $sink.kind (printf "--name=%s" $name) }}
{{- with $sink.only }}{{ $args = append $args (printf "--only=%s" (join "," .)) }}{{ end }}
{{- if $sink.fromBeginning }}{{ $args = append $args "--from-beginning" }}{{ end }}
{{- with $sink.caSecret }}{{ $args = append $args (printf "--ca-file=/etc/isoline/sink-ca/%s" .key) }}{{ end }}
{{- $variables := dict "ISOLINE_SINK_URL" (default $sink.url $sink.urlSecret) }}
{{- range $header, $secret := $sink.headerSecrets }}
{{- $_ := set $variables (printf "ISOLINE_SINK_HEADER_%s" ($header | upper | replace "-" "_")) $secret }}
{{- end }}
{{- include "isoline.role" (dict "root" $ "component" (printf "sink-%s" $name) "settings" $settings "port" 7422 "args" $args "variables" $variables) }}
{{- end }}
