{{ include "kuberq.deployment" (dict "root" . "role" "scheduler" "settings" .Values.scheduler) }}
