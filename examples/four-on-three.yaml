# Four replicas that refuse to share a node, on a pool of three: one stays Pending.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 4
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      nodeSelector:
        eks.amazonaws.com/nodegroup: general
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {app: search}
      containers:
      - name: search
        image: example.com/search:1.0
        resources:
          requests: {cpu: 500m, memory: 512Mi}
