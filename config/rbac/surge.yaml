# Only for an evictor with --surge, besides evictor.yaml. RBAC can't narrow `patch` to labels: it covers images too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: streamer-surge
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch] # Add `delete` where OwnerReferencesPermissionEnforcement is on, as on OpenShift.
  - apiGroups: [apps] # To undo a scale-down that a rollout made only because of a surge.
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets/scale]
    verbs: [patch]
  - apiGroups: [rbac.authorization.k8s.io] # The binding below owns released pods, so deleting it undoes each surge.
    resources: [clusterrolebindings]
    resourceNames: [streamer-surge] # The setting evictor.surgeBinding.
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: streamer-surge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: streamer-surge}
subjects:
  - {kind: ServiceAccount, name: streamer-evictor, namespace: streamer}
