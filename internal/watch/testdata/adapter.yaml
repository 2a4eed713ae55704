apiVersion: berth.dev/v1
kind: Adapter
metadata: {name: caches.example.com}
spec:
  kind: Cache
  fields: {spec: {size: keep}}
  sets:
    - replicas: ${spec.size}
      pod:
        metadata: {labels: {cache: "${name}"}}
        spec: {containers: [{name: cache}]}
