# The Vertical Pod Autoscaler 1.7. See ReadVPA.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: verticalpodautoscalers.autoscaling.k8s.io}
    spec:
      kind: VerticalPodAutoscaler
      fields:
        spec: {targetRef: keep, updatePolicy: {updateMode: keep}, resourcePolicy: keep}
        status:
          recommendation:
            containerRecommendations: {containerName: keep, target: keep}
