# berth in kube-scheduler's place, on a kubeadm cluster. Copy to /etc/kubernetes/manifests/; see docs/serve.md.
# It is a static pod because the only scheduler cannot wait to be scheduled.
apiVersion: v1
kind: Pod
metadata:
  name: berth
  namespace: kube-system
  labels:
    component: kube-scheduler
    tier: control-plane
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  securityContext:
    runAsUser: 0 # kubeadm lets only root read scheduler.conf
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: berth
      image: registry.example.com/berth:dev
      args:
        - serve
        - --config=/etc/kubernetes/berth-config.yaml
        - --kubeconfig=/etc/kubernetes/scheduler.conf
        - --bind-address=127.0.0.1
      livenessProbe:
        httpGet: {host: 127.0.0.1, path: /livez, port: 10259, scheme: HTTPS}
        timeoutSeconds: 15
        failureThreshold: 6
      readinessProbe:
        httpGet: {host: 127.0.0.1, path: /readyz, port: 10259, scheme: HTTPS}
        timeoutSeconds: 15
      resources:
        requests: {cpu: 100m, memory: 256Mi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/kubernetes/berth-config.yaml, readOnly: true}
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
  volumes:
    - name: config
      hostPath: {path: /etc/kubernetes/berth-config.yaml, type: File}
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/scheduler.conf, type: File}
