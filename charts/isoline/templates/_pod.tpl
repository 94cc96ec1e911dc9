{{/* Users' text is written with toJson, and never with tpl, so that it stays text. */}}

{{/* Kubernetes expands $(NAME) in arguments and variables, and reads $$ as $. */}}
{{- define "isoline.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}

{{/* Takes root and component. A name that is too long ends in a hash, so that it stays distinct. */}}
{{- define "isoline.name" -}}
{{- $release := .root.Release.Name | replace "." "-" }}
{{- $name := printf "%s-%s" (ternary $release (printf "isoline-%s" $release) (hasPrefix "isoline" $release)) .component }}
{{- if gt (len $name) 63 }}{{ trunc 54 $name }}-{{ sha256sum $name | trunc 8 }}{{ else }}{{ $name }}{{ end }}
{{- end }}

{{- define "isoline.selector" -}}
app.kubernetes.io/name: isoline
app.kubernetes.io/instance: {{ toJson .root.Release.Name }}
app.kubernetes.io/component: {{ toJson .component }}
{{- end }}

{{- define "isoline.metadata" -}}
name: {{ include "isoline.name" . }}
namespace: {{ toJson .root.Release.Namespace }}
labels:
  {{- include "isoline.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ toJson .root.Chart.AppVersion }}
  app.kubernetes.io/managed-by: {{ toJson .root.Release.Service }}
{{- end }}

{{/* The Secrets that are mounted, by their folder in /etc/isoline. Takes root and settings. */}}
{{- define "isoline.mountedSecrets" -}}
{{- $values := .root.Values }}
{{- $all := dict "kafka" $values.kafka.propertiesSecret "registry-credentials" $values.registry.credentialsSecret "registry-ca" $values.registry.caSecret "sink-ca" .settings.caSecret "source" .settings.sourceSecret }}
{{- range $folder, $secret := $all }}{{ if not $secret }}{{ $_ := unset $all $folder }}{{ end }}{{ end }}
{{- toJson $all }}
{{- end }}

{{/* What all pods have. It ends in the list of volumes. Takes root and settings. */}}
{{- define "isoline.pod" -}}
{{- with .root.Values.serviceAccountName -}}
serviceAccountName: {{ toJson . }}
{{ end -}}
automountServiceAccountToken: false
# A Service whose name starts with isoline would add ISOLINE_ variables.
enableServiceLinks: false
securityContext: {{ toJson .root.Values.podSecurityContext }}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick .settings "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{ $key }}: {{ toJson $value }}
{{- end }}
volumes:
  {{- range .root.Values.extraVolumes }}
  - {{ toJson . }}
  {{- end }}
  {{- range $folder, $secret := include "isoline.mountedSecrets" . | fromJson }}
  - name: {{ $folder }}
    secret:
      secretName: {{ toJson $secret.name }}
      {{- if not (has $folder (list "kafka" "source")) }}
      items: [{{ toJson (dict "key" $secret.key "path" $secret.key) }}]
      {{- end }}
  {{- end }}
{{- end }}

{{/* What all containers have. It ends in the list of mounts. Takes root, settings, args, and variables: text or a Secret's key, by name. */}}
{{- define "isoline.container" -}}
{{- $values := .root.Values }}
{{- $args := append .args (printf "--prefix=%s" $values.kafka.prefix) }}
{{- if not $values.kafka.createTopics }}{{ $args = append $args "--no-create-topics" }}{{ end }}
{{- with $values.kafka.coordinatorPartitions }}{{ $args = append $args (printf "--coordinator-partitions=%d" (int .)) }}{{ end }}
{{- $brokers := or $values.kafka.brokers (ternary "kafka:9092" "" (empty $values.kafka.propertiesSecret)) }}
{{- $variables := merge (dict "ISOLINE_BROKERS" $brokers "ISOLINE_REGISTRY" $values.registry.url) .variables }}
{{- $secrets := include "isoline.mountedSecrets" . | fromJson }}
{{- range $folder, $name := dict "kafka" "ISOLINE_PROPERTIES_FILE" "source" "ISOLINE_SOURCE_PROPERTIES_FILE" "registry-credentials" "ISOLINE_REGISTRY_CREDENTIALS_FILE" "registry-ca" "ISOLINE_REGISTRY_CA" }}
{{- with get $secrets $folder }}{{ $_ := set $variables $name (printf "/etc/isoline/%s/%s" $folder .key) }}{{ end }}
{{- end -}}
image: {{ printf "%s:%s" $values.image.repository (default .root.Chart.AppVersion $values.image.tag) | toJson }}
imagePullPolicy: {{ $values.image.pullPolicy }}
securityContext: {{ toJson $values.securityContext }}
resources: {{ toJson (default dict .settings.resources) }}
args:
  {{- range concat $args (default list .settings.extraArgs) }}
  - {{ include "isoline.literal" . }}
  {{- end }}
env:
  {{- range $name, $value := $variables }}
  {{- if kindIs "map" $value }}
  - name: {{ toJson $name }}
    valueFrom: {{ toJson (dict "secretKeyRef" $value) }}
  {{- else if $value }}
  - name: {{ toJson $name }}
    value: {{ include "isoline.literal" $value }}
  {{- end }}
  {{- end }}
  {{- range concat $values.extraEnv (default list .settings.extraEnv) }}
  - {{ toJson . }}
  {{- end }}
volumeMounts:
  {{- range $values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
  {{- range $folder, $_ := $secrets }}
  - { name: {{ $folder }}, mountPath: /etc/isoline/{{ $folder }}, readOnly: true }
  {{- end }}
{{- end }}
