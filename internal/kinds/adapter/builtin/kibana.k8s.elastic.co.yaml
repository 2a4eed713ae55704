# ECK 3.5.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: kibanas.kibana.k8s.elastic.co}
    spec:
      kind: Kibana
      fields:
        spec:
          version: keep
          image: keep
          count: keep
          resources: keep
          podTemplate: podTemplate
          monitoring: {metrics: {elasticsearchRefs: unchecked}, logs: {elasticsearchRefs: unchecked}}
      let:
        sized: >-
          ${spec.podTemplate.spec.containers.exists(c, c.name == 'kibana' &&
            size(c.?resources.?requests.orValue({})) + size(c.?resources.?limits.orValue({})) > 0)}
      sets:
        - name: ${name}-kb
          replicas: ${spec.count ?? 0}
          selector:
            matchLabels: {kibana.k8s.elastic.co/name: "${name}"}
          pod:
            $merge:
              - spec:
                  initContainers:
                    - {name: elastic-internal-init, resources: {requests: {cpu: 100m, memory: 50Mi}}}
                  containers:
                    - name: kibana
                      image: ${spec.image ?? 'kibana:' + string(spec.version)}
                      resources: {$unless: "spec.resources ?? sized", requests: {memory: 2Gi}}
              - ${spec.podTemplate}
            metadata:
              labels: {kibana.k8s.elastic.co/name: "${name}"}
            spec:
              containers:
                - {$when: spec.resources, name: kibana, resources: "${spec.resources}"}
          rollout:
            recreateOn: ${spec.version}
