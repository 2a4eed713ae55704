# Copy to /etc/kubernetes/ on each control plane node. If kube-scheduler has a configuration, use that instead.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: default-scheduler
