{{/* A Deployment and its disruption budget. Takes root, component, settings, port, args and variables. */}}
{{- define "isoline.role" -}}
{{- $_ := set .variables "ISOLINE_LISTEN" (printf "0.0.0.0:%d" .port) }}
{{- $_ = set .variables "ISOLINE_TOKEN" .root.Values.tokenSecret }}
{{- $selector := include "isoline.selector" . | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "isoline.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .settings.replicas }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ toJson (merge dict $selector (default dict .settings.podLabels)) }}
      {{- with .settings.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      # A role takes up to 15 s to hand over.
      terminationGracePeriodSeconds: 30
      {{- if not (hasKey .settings "topologySpreadConstraints") }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $selector }}
      {{- end }}
      {{- include "isoline.pod" . | nindent 6 }}
      containers:
        - name: isoline
          ports:
            - { name: http, containerPort: {{ .port }} }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "isoline.container" . | nindent 10 }}
{{- if and .root.Values.disruptionBudget.enabled (gt (int .settings.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "isoline.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .root.Values.disruptionBudget.maxUnavailable }}
  # No pod is ready while Kafka is away, and that must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $selector }}
{{- end }}
{{- end }}
