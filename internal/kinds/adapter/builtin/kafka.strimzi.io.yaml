# Strimzi 1.2.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: kafkanodepools.kafka.strimzi.io}
    spec:
      kind: KafkaNodePool
      partOf: Kafka.kafka.strimzi.io
      fields:
        metadata:
          annotations: {strimzi.io/remove-node-ids: unchecked}
        spec:
          replicas: keep
          roles: keep
          resources: keep
          storage: keep
          template: &template
            podDisruptionBudget: {maxUnavailable: keep}
            persistentVolumeClaim: ignore
            pod:
              metadata: metadata
              affinity: keep
              tolerations: keep
              topologySpreadConstraints: keep
              priorityClassName: keep
              schedulerName: keep

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: kafkas.kafka.strimzi.io}
    spec:
      kind: Kafka
      via: StrimziPodSet
      fields:
        spec:
          kafka: {version: keep, image: keep, replicas: ignore, resources: keep, rack: keep, template: *template}
          zookeeper: presence
          entityOperator: {template: *template, topicOperator: {resources: keep}, userOperator: {resources: keep}}
          cruiseControl: {template: *template, resources: keep, brokerCapacity: ignore}
          kafkaExporter: {template: *template, resources: keep}
      related:
        pools:
          kind: KafkaNodePool.kafka.strimzi.io
          labels: {strimzi.io/cluster: "${name}"}
      let:
        # A pool's template.pod takes the place of the Kafka's, whole.
        given: ${section.spec.template.pod ?? spec.kafka.template.pod}
        placed: &placed
          metadata: ${given.metadata}
          spec:
            affinity: ${given.affinity}
            tolerations: ${given.tolerations}
            topologySpreadConstraints: ${given.topologySpreadConstraints}
            priorityClassName: ${given.priorityClassName}
            schedulerName: ${given.schedulerName}
        broker: ${'broker' in section.spec.roles}
        disks:
          - {$unless: section.spec.storage.volumes, $value: "${section.spec.storage}"}
          - {$each: volume in section.spec.storage.volumes, $value: "${volume}"}
        kafkaLabels: {strimzi.io/cluster: "${name}", strimzi.io/kind: Kafka, strimzi.io/name: "${name}-kafka"}
        helperLabels: {strimzi.io/cluster: "${name}", strimzi.io/kind: Kafka, strimzi.io/name: "${name}-${section.part}"}
        helpers:
          - $when: spec.entityOperator
            part: entity-operator
            type: Recreate
            spec: {template: {pod: "${spec.entityOperator.template.pod ?? {}}"}}
            containers:
              - {$when: spec.entityOperator.topicOperator, name: topic-operator, resources: "${spec.entityOperator.topicOperator.resources}"}
              - {$when: spec.entityOperator.userOperator, name: user-operator, resources: "${spec.entityOperator.userOperator.resources}"}
          - $when: spec.cruiseControl
            part: cruise-control
            spec: {template: {pod: "${spec.cruiseControl.template.pod ?? {}}"}}
            containers: [{name: cruise-control, resources: "${spec.cruiseControl.resources}"}]
          - $when: spec.kafkaExporter
            part: kafka-exporter
            spec: {template: {pod: "${spec.kafkaExporter.template.pod ?? {}}"}}
            containers: [{name: "${name}-kafka-exporter", resources: "${spec.kafkaExporter.resources}"}]
      unchecked:
        - {$when: spec.zookeeper, $value: "it has ZooKeeper, which its adapter does not cover"}
        - {$when: size(pools) == 0, $value: its KafkaNodePools are neither in the cluster nor among the manifests}
      sets:
        - $each: section in pools
          name: ${name}-${section.metadata.name}
          part: ""
          style: Ordinal
          replicas: ${section.spec.replicas}
          pooledOrdinals: true
          selector:
            matchLabels: {strimzi.io/cluster: "${name}", strimzi.io/pool-name: "${section.metadata.name}"}
          podLabels: {strimzi.io/pod-name: $(POD)}
          nodeRequirements:
            - {$when: broker && has(spec.kafka.rack.topologyKey), key: "${spec.kafka.rack.topologyKey}", operator: Exists}
          pod:
            $merge: ["${placed}"]
            metadata:
              labels:
                $merge: ["${section.metadata.labels}", "${kafkaLabels}"]
                strimzi.io/component-type: kafka
                strimzi.io/pool-name: ${section.metadata.name}
                strimzi.io/broker-role: ${string(broker)}
                strimzi.io/controller-role: ${string('controller' in section.spec.roles)}
                app.kubernetes.io/name: kafka
                app.kubernetes.io/instance: ${name}
            spec:
              containers:
                - name: kafka
                  image: ${spec.kafka.image ?? 'kafka:' + string(spec.kafka.version)}
                  resources: ${section.spec.resources ?? spec.kafka.resources}
          claims:
            - $each: disk in disks
              $when: disk.type == 'persistent-claim'
              metadata: {name: "data${section.spec.storage.type == 'jbod' ? '-' + string(disk.id) : ''}"}
              spec:
                storageClassName: ${disk.class}
                selector: {matchLabels: "${disk.selector}"}
                resources:
                  requests: {storage: "${disk.size}"}
          rollout: {serial: true}
        - $each: section in helpers
          $when: section.containers
          name: ${name}-${section.part}
          replicas: 1
          selector: {matchLabels: "${helperLabels}"}
          pod:
            $merge: ["${placed}"]
            metadata: {labels: "${helperLabels}"}
            spec: {containers: "${section.containers}"}
          rollout: {type: "${section.type}", maxSurge: 1, maxUnavailable: 0}
      budgets:
        - metadata: {name: "${name}-kafka"}
          spec:
            minAvailable: ${math.greatest(0, sum(pools.map(p, p.spec.replicas)) - spec.?kafka.?template.?podDisruptionBudget.?maxUnavailable.orValue(1))}
            selector: {matchLabels: "${kafkaLabels}"}
        - $each: section in helpers
          $when: section.containers
          metadata: {name: "${name}-${section.part}"}
          spec:
            maxUnavailable: 1
            selector: {matchLabels: "${helperLabels}"}

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: kafkaconnects.kafka.strimzi.io}
    spec:
      kind: KafkaConnect
      via: StrimziPodSet
      fields:
        spec: {replicas: keep, version: keep, image: keep, resources: keep, rack: keep, template: *template, build: unchecked}
      let:
        given: ${spec.template.pod}
        placed: *placed
        replicas: ${spec.replicas ?? 3}
        connectLabels: {strimzi.io/cluster: "${name}", strimzi.io/kind: KafkaConnect, strimzi.io/name: "${name}-connect"}
      sets:
        - name: ${name}-connect
          style: Ordinal
          replicas: ${replicas}
          selector: {matchLabels: "${connectLabels}"}
          podLabels: {strimzi.io/pod-name: $(POD)}
          nodeRequirements:
            - {$when: spec.rack.topologyKey, key: "${spec.rack.topologyKey}", operator: Exists}
          pod:
            $merge: ["${placed}"]
            metadata: {labels: "${connectLabels}"}
            spec:
              containers:
                - name: ${name}-connect
                  image: ${spec.image ?? 'kafka:' + string(spec.version)}
                  resources: ${spec.resources}
          rollout: {serial: true}
      budgets:
        - metadata: {name: "${name}-connect"}
          spec:
            minAvailable: ${math.greatest(0, replicas - spec.?template.?podDisruptionBudget.?maxUnavailable.orValue(1))}
            selector: {matchLabels: "${connectLabels}"}
