# berth as a second scheduler, for pods with `schedulerName: berth`. See docs/serve.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The API server's default flow control gives service accounts here the priority of a control plane component.
namespace: kube-system
labels:
  - pairs:
      app.kubernetes.io/name: berth
    includeSelectors: true
resources:
  - rbac.yaml
  - scheduler.yaml
images:
  # Build deploy/Dockerfile, push it, and name the result here.
  - name: berth
    newName: registry.example.com/berth
    newTag: dev
