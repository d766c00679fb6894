{{- $controllers := include "kuberq.controllers" . | fromJson | keys | sortAlpha }}
{{- $part := dict "root" . "role" "watcher" "settings" .Values.watcher "controllers" $controllers }}
{{ include "kuberq.rbac" $part }}
---
{{ include "kuberq.deployment" $part }}
