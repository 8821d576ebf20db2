# The evictor, in the namespace `streamer`. A dry run needs the same rights, since the API server checks it in full.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: streamer-evictor
  namespace: streamer
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: streamer-evictor
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""] # `list` finds the pods that a surge left behind, even after --surge is turned off.
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [apps] # To find a pod's Deployment, and to know whether a released pod can be given back.
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [""] # The cluster's identity and the kill switch.
    resources: [namespaces]
    resourceNames: [kube-system, streamer]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: streamer-evictor
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: streamer-evictor}
subjects:
  - {kind: ServiceAccount, name: streamer-evictor, namespace: streamer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: streamer-evictor
  namespace: streamer
rules:
  - apiGroups: [coordination.k8s.io] # The chart, which knows the cluster's name, narrows this to the role's own.
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: streamer-evictor
  namespace: streamer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: streamer-evictor}
subjects:
  - {kind: ServiceAccount, name: streamer-evictor, namespace: streamer}
