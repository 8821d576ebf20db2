{{- $name := include "streamer.name" . }}
{{- $cluster := include "streamer.cluster" . }}
{{- range $role := include "streamer.roles" . | splitList " " }}
{{- $informs := has $role (list "informer" "standalone") }}
{{- $evicts := has $role (list "evictor" "standalone") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "streamer.metadata" (list $ $role) | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
{{- if or $informs $evicts }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "streamer.metadata" (list $ $role) | nindent 2 }}
rules:
  {{- if $informs }}
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [""] # Its UID is the cluster's identity.
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  {{- end }}
  {{- if $evicts }}
  - apiGroups: [""] # A dry run needs it too, since the API server checks that in full.
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""] # `list` finds the pods that a surge left behind, even after it is turned off.
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [""] # The cluster's identity and the kill switch.
    resources: [namespaces]
    resourceNames: [kube-system, {{ $.Release.Namespace | quote }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if $.Values.surge }}
  - apiGroups: [""] # RBAC can't narrow this to labels: it covers images too.
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "streamer.metadata" (list $ $role) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $role }}, namespace: {{ $.Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "streamer.metadata" (list $ $role) | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
rules:
  - apiGroups: [coordination.k8s.io] # RBAC can't narrow `create` to a name.
    resources: [leases]
    verbs: [create]
  {{- if $informs }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "streamer.lease" (list "informer" $cluster) }}]
    verbs: [get, update]
  {{- end }}
  - apiGroups: [coordination.k8s.io] # The informer reports the evictor's mode, but must not touch its ceilings.
    resources: [leases]
    resourceNames: [{{ include "streamer.lease" (list "evictor" $cluster) }}]
    verbs: [get{{ if $evicts }}, update{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "streamer.metadata" (list $ $role) | nindent 2 }}
  namespace: {{ $.Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-{{ $role }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
