{{/* The shell command that runs `kuberq doctor` in a pod of a part, with that pod's own arguments. */}}
{{- define "kuberq.doctor" -}}
kubectl -n {{ .root.Release.Namespace }} exec deploy/{{ include "kuberq.partName" . }} -- kuberq doctor --role {{ .role }}
{{- range include "kuberq.controllerArgs" . | fromJsonArray }} {{ include "kuberq.shellWord" . }}{{ end -}}
{{- end -}}

{{/* Not `squote`, which leaves a quote inside the text as it is. */}}
{{- define "kuberq.shellWord" -}}
{{- if regexMatch `^[\w=:,./-]+$` . }}{{ . }}{{ else }}'{{ replace "'" `'\''` . }}'{{ end -}}
{{- end -}}
