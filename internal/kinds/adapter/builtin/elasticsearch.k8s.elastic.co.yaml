# ECK 3.5, with a basic licence.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: elasticsearches.elasticsearch.k8s.elastic.co}
    spec:
      kind: Elasticsearch
      fields:
        spec:
          version: keep
          image: keep
          secureSettings: presence
          podDisruptionBudget: {spec: keep}
          monitoring: {metrics: {elasticsearchRefs: unchecked}, logs: {elasticsearchRefs: unchecked}}
          nodeSets:
            name: keep
            count: keep
            config: {node.roles: keep, node: {roles: keep}}
            resources: keep
            zoneAwareness: keep
            podTemplate: podTemplate
            volumeClaimTemplates: claimTemplate
        status: {health: keep}
      let:
        given: ${nodes.podTemplate.spec}
        roles: ${nodes.config['node.roles'] ?? nodes.config.node.roles ?? ['master', 'data', 'ingest']}
        master: ${'master' in roles}
        data: ${roles.exists(role, role.startsWith('data'))}
        ingest: ${'ingest' in roles}
        sized: >-
          ${given.containers.exists(c, c.name == 'elasticsearch' &&
            size(c.?resources.?requests.orValue({})) + size(c.?resources.?limits.orValue({})) > 0)}
        clusterLabels: {elasticsearch.k8s.elastic.co/cluster-name: "${name}"}
        setLabels:
          $merge: ["${clusterLabels}"]
          elasticsearch.k8s.elastic.co/statefulset-name: ${name}-es-${nodes.name}
        zoneKeys: ${spec.nodeSets.filter(s, has(s.zoneAwareness)).map(s, s.zoneAwareness.?topologyKey.orValue('topology.kubernetes.io/zone'))}
        zoneKey: "${has(nodes.zoneAwareness) ? nodes.zoneAwareness.?topologyKey.orValue('topology.kubernetes.io/zone') : zoneKeys[0]}"
        census:
          - {$each: nodes in spec.nodeSets, count: "${nodes.count ?? 0}", master: "${master}", data: "${data}", ingest: "${ingest}"}
        total: ${sum(census.map(s, s.count)) ?? 0}
        fragile: >-
          ${['master', 'data', 'ingest'].exists(role, sum(census.filter(s, s[role]).map(s, s.count)) == 1) ?? false}
        green: ${status.health == 'green' ?? true}
      sets:
        - $each: nodes in spec.nodeSets
          name: ${name}-es-${nodes.name}
          part: ${nodes.name}
          style: Ordinal
          replicas: ${nodes.count ?? 0}
          selector: {matchLabels: "${setLabels}"}
          nodeRequirements:
            - $when: size(zoneKeys) > 0
              key: ${zoneKey}
              operator: "${size(nodes.zoneAwareness.zones) > 0 ? 'In' : 'Exists' ?? 'Exists'}"
              values: ${nodes.zoneAwareness.zones}
          pod:
            $merge:
              - spec:
                  initContainers:
                    - {name: elastic-internal-init-filesystem, resources: {requests: {cpu: 100m, memory: 50Mi}}}
                    - {$when: size(spec.secureSettings) > 0, name: elastic-internal-init-keystore, resources: {requests: {cpu: 500m, memory: 196Mi}}}
                  containers:
                    - name: elasticsearch
                      image: ${spec.image}
                      resources: {$unless: "nodes.resources ?? sized", requests: {memory: 2Gi}, limits: {memory: 2Gi}}
                  # Any affinity of the user's, even an empty one, takes this one's place.
                  affinity:
                    $unless: given.affinity
                    podAntiAffinity:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        - weight: 100
                          podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: "${clusterLabels}"}}
              - ${nodes.podTemplate}
            metadata:
              labels:
                $merge: ["${setLabels}"]
                common.k8s.elastic.co/type: elasticsearch
                elasticsearch.k8s.elastic.co/version: ${spec.version}
                elasticsearch.k8s.elastic.co/node-master: ${string(master)}
                elasticsearch.k8s.elastic.co/node-data: ${string('data' in roles)}
                elasticsearch.k8s.elastic.co/node-ingest: ${string(ingest)}
            spec:
              containers:
                - {$when: nodes.resources, name: elasticsearch, resources: "${nodes.resources}"}
              topologySpreadConstraints:
                - $when: nodes.zoneAwareness
                  $unless: given.topologySpreadConstraints.exists(c, c.topologyKey == zoneKey)
                  topologyKey: ${zoneKey}
                  maxSkew: 1
                  whenUnsatisfiable: DoNotSchedule
                  labelSelector: {matchLabels: "${setLabels}"}
          claims:
            $merge:
              - ${nodes.volumeClaimTemplates}
              - - $unless: size(nodes.?volumeClaimTemplates.orValue([])) > 0 || given.volumes.exists(v, v.name == 'elasticsearch-data')
                  metadata: {name: elasticsearch-data}
                  spec:
                    resources:
                      requests: {storage: 1Gi}
          rollout: {serial: true}
      budgets:
        - $unless: spec.podDisruptionBudget
          metadata: {name: "${name}-es-default"}
          spec:
            minAvailable: "${total - (total == 1 || total > 1 && green && !fragile ? 1 : 0)}"
            selector: {matchLabels: "${clusterLabels}"}
        - $when: spec.podDisruptionBudget.spec
          metadata: {name: "${name}-es-default"}
          spec:
            $merge: ["${spec.podDisruptionBudget.spec}"]
            selector: {$unless: spec.podDisruptionBudget.spec.selector, matchLabels: "${clusterLabels}"}
