# berth watch, read-only, beside any scheduler. See docs/watch.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: berth
resources:
  - ../reader
  - watch.yaml
images:
  # Build deploy/Dockerfile, push it, and name the result here.
  - name: berth
    newName: registry.example.com/berth
    newTag: dev
