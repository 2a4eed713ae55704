apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-watch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-reader}
subjects:
  - {kind: ServiceAccount, name: berth-watch}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-watch
spec:
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: berth
      app.kubernetes.io/component: watch
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9259"
    spec:
      serviceAccountName: berth-watch
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: berth
          image: berth
          # Any pod can read the metrics, which name namespaces and workloads, unless a NetworkPolicy says otherwise.
          args: [watch, "--listen=:9259", --logging-format=json]
          ports:
            - {name: metrics, containerPort: 9259}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 15
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 15
          # No memory limit: use grows with the cluster.
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: berth-watch
  labels: &labels
    app.kubernetes.io/name: berth
    app.kubernetes.io/component: watch
spec:
  clusterIP: None
  # A stale berth must still be scraped, to say so.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: metrics, port: 9259}
