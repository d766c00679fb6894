{{- range $name, $pool := include "kuberq.pools" . | fromJson }}
{{- $args := list (printf "--concurrency=%d" (int $pool.concurrency)) (printf "--grace-period=%ds" (int $pool.gracePeriodSeconds)) }}
{{- $part := dict "root" $ "role" "worker" "pool" $name "settings" $pool "controllers" $pool.controllers "args" $args }}
---
{{ include "kuberq.rbac" $part }}
---
{{ include "kuberq.deployment" $part }}
{{- end }}
