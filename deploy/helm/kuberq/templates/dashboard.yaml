{{- if .Values.dashboard.enabled }}
{{- $args := list "--host=0.0.0.0" "--port=9181" }}
{{- if .Values.dashboard.readOnly }}{{ $args = append $args "--read-only" }}{{ end }}
{{- $secret := dict "name" (include "kuberq.dashboardPasswordSecret" .) "key" "password" }}
{{- $env := list (dict "name" "KUBERQ_DASHBOARD_PASSWORD" "valueFrom" (dict "secretKeyRef" $secret)) }}
{{- $part := dict "root" . "role" "dashboard" "settings" .Values.dashboard "args" $args "env" $env "port" 9181 }}
{{ include "kuberq.deployment" $part }}
---
{{ include "kuberq.service" $part }}
{{- if not .Values.dashboard.passwordSecret }}
---
{{ include "kuberq.password" $part }}
{{- end }}
{{- end }}
