# KEDA 2.20. See ReadScaledObject.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: scaledobjects.keda.sh}
    spec:
      kind: ScaledObject
      fields:
        metadata:
          annotations: {autoscaling.keda.sh/paused: keep, autoscaling.keda.sh/paused-replicas: keep}
        spec:
          scaleTargetRef: {apiVersion: keep, kind: keep, name: keep}
          minReplicaCount: keep
          maxReplicaCount: keep
          fallback: ignore
          triggers: ignore
