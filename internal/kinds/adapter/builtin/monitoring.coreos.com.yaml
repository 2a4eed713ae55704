# The Prometheus operator 0.93. Its four kinds differ only in the last few lets of each.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: prometheuses.monitoring.coreos.com}
    spec:
      kind: Prometheus
      fields: &fields
        spec:
          replicas: keep
          shards: keep
          shardingStrategy: keep
          mode: keep
          image: keep
          version: keep
          resources: keep
          nodeSelector: keep
          affinity: keep
          tolerations: keep
          topologySpreadConstraints: keep
          priorityClassName: keep
          schedulerName: keep
          serviceAccountName: keep
          podMetadata: metadata
          containers: containers
          initContainers: containers
          volumes: volumes
          thanos: {resources: keep}
          storage: {emptyDir: presence, ephemeral: {volumeClaimTemplate: claimTemplate}, volumeClaimTemplate: claimTemplate}
          podManagementPolicy: keep
          updateStrategy: keep
      let:
        <<: &common
          shards: ${spec.shards ?? 1}
          daemon: ${spec.mode == 'DaemonSet'}
          reloader:
            requests: {cpu: 10m, memory: 50Mi}
          resourceLabels:
            $merge: ["${ownLabels}"]
            app.kubernetes.io/name: ${app}
            app.kubernetes.io/instance: ${name}
            app.kubernetes.io/managed-by: prometheus-operator
          selectorLabels:
            $merge: ["${resourceLabels}"]
            operator.prometheus.io/shard: {$when: "main == 'prometheus'", $value: "${string(shard)}"}
          widened: ${spec.topologySpreadConstraints.exists(c, has(c.additionalLabelSelectors))}
          volume: "${spec.storage.volumeClaimTemplate.metadata.name ?? base + (main == 'thanos-ruler' ? '-data' : '-db')}"
        base: prometheus-${name}
        main: prometheus
        app: prometheus
        ownLabels: {prometheus: "${name}", operator.prometheus.io/name: "${name}"}
      sets: &sets
        - $each: shard in upTo(shards)
          name: "${base}${shard == 0 ? '' : '-shard-' + string(shard)}"
          part: "${shard == 0 ? '' : 'shard-' + string(shard)}"
          style: "${daemon ? 'PerNode' : 'Ordinal' ?? 'Ordinal'}"
          replicas: ${spec.replicas ?? 1}
          inOrder: ${spec.podManagementPolicy == 'OrderedReady'}
          selector: {matchLabels: "${selectorLabels}"}
          pod:
            $merge:
              - metadata: ${spec.podMetadata}
                spec:
                  nodeSelector: ${spec.nodeSelector}
                  affinity: ${spec.affinity}
                  tolerations: ${spec.tolerations}
                  priorityClassName: ${spec.priorityClassName}
                  schedulerName: ${spec.schedulerName}
                  serviceAccountName: ${spec.serviceAccountName}
                  topologySpreadConstraints:
                    $merge:
                      - {$unless: widened, $value: "${spec.topologySpreadConstraints}"}
                      - - $each: constraint in spec.topologySpreadConstraints
                          $when: widened
                          $merge: ["${constraint}"]
                          labelSelector:
                            $when: constraint.additionalLabelSelectors
                            matchLabels: "${constraint.additionalLabelSelectors == 'OnShard' ? selectorLabels : resourceLabels}"
                  initContainers:
                    - {$unless: "main == 'thanos-ruler'", name: init-config-reloader, resources: "${reloader}"}
                  containers:
                    - name: ${main}
                      image: ${spec.image}
                      resources:
                        $merge:
                          - {$unless: "main == 'prometheus'", requests: {memory: 200Mi}}
                          - ${spec.resources}
                    - {name: config-reloader, resources: "${reloader}"}
                    - {$when: spec.thanos, name: thanos-sidecar, resources: "${spec.thanos.resources}"}
                  volumes:
                    - $when: spec.storage.ephemeral
                      $unless: spec.storage.emptyDir
                      name: ${volume}
                      ephemeral:
                        volumeClaimTemplate: ${spec.storage.ephemeral.volumeClaimTemplate}
              - spec:
                  containers: ${spec.containers}
                  initContainers: ${spec.initContainers}
                  volumes: ${spec.volumes}
            metadata:
              labels:
                $merge: ["${selectorLabels}"]
                app.kubernetes.io/version: ${spec.version}
            spec:
              nodeSelector:
                $when: spec.shardingStrategy.mode == 'Topology'
                topology.kubernetes.io/zone: ${spec.shardingStrategy.topology.values[shard % size(spec.shardingStrategy.topology.values)]}
          claims:
            - $when: spec.storage.volumeClaimTemplate
              $unless: spec.storage.emptyDir ?? spec.storage.ephemeral ?? daemon
              $merge: ["${spec.storage.volumeClaimTemplate}"]
              metadata: {name: "${volume}"}
          rollout:
            type: ${spec.updateStrategy.type}

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: prometheusagents.monitoring.coreos.com}
    spec:
      kind: PrometheusAgent
      fields: *fields
      let:
        <<: *common
        base: prom-agent-${name}
        main: prometheus
        app: prometheus-agent
        ownLabels: {operator.prometheus.io/name: "${name}"}
      sets: *sets

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: alertmanagers.monitoring.coreos.com}
    spec:
      kind: Alertmanager
      fields: *fields
      let:
        <<: *common
        base: alertmanager-${name}
        main: alertmanager
        app: alertmanager
        ownLabels: {alertmanager: "${name}"}
      sets: *sets

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: thanosrulers.monitoring.coreos.com}
    spec:
      kind: ThanosRuler
      fields: *fields
      let:
        <<: *common
        base: thanos-ruler-${name}
        main: thanos-ruler
        app: thanos-ruler
        ownLabels: {thanos-ruler: "${name}"}
      sets: *sets
