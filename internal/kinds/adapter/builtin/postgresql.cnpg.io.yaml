# CloudNativePG 1.30. The simulator knows from the pods' labels how the primary's role moves.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: clusters.postgresql.cnpg.io}
    spec:
      kind: Cluster
      fields:
        metadata:
          annotations: {cnpg.io/podPatch: unchecked}
        spec:
          instances: keep
          imageName: keep
          resources: keep
          affinity: keep
          topologySpreadConstraints: keep
          priorityClassName: keep
          schedulerName: keep
          inheritedMetadata: {labels: keep}
          storage: &storage {size: keep, storageClass: keep, pvcTemplate: keep}
          walStorage: *storage
          tablespaces: {name: keep, storage: *storage}
          enablePDB: keep
          nodeMaintenanceWindow: keep
          plugins: unchecked
          ephemeralVolumeSource: unchecked
      let:
        instances: ${spec.instances ?? 1}
        apart: ${spec.affinity.enablePodAntiAffinity ?? true}
        strictly: ${spec.affinity.podAntiAffinityType == 'required'}
        otherInstances:
          topologyKey: ${spec.affinity.topologyKey ?? 'kubernetes.io/hostname'}
          labelSelector:
            matchExpressions:
              - {key: cnpg.io/cluster, operator: In, values: ["${name}"]}
              - {key: cnpg.io/podRole, operator: In, values: [instance]}
        disks:
          - {volume: pgdata, suffix: "", storage: "${spec.storage}"}
          - {$when: spec.walStorage, volume: pg-wal, suffix: -wal, storage: "${spec.walStorage}"}
          - {$each: space in spec.tablespaces, volume: "tbs-${digest(space.name)}", suffix: "-tbs-${space.name}", storage: "${space.storage}"}
        budgeted: ${spec.enablePDB ?? true}
        maintained: ${spec.nodeMaintenanceWindow.inProgress && spec.nodeMaintenanceWindow.?reusePVC.orValue(true) ?? false}
      sets:
        - style: Ordinal
          replicas: ${instances}
          firstOrdinal: 1
          pooledOrdinals: true
          selector:
            matchLabels: {cnpg.io/cluster: "${name}", cnpg.io/podRole: instance}
          podLabels: {cnpg.io/instanceName: $(POD), cnpg.io/instanceRole: replica, role: replica}
          antiAffinitySwitch: ${spec.affinity.enablePodAntiAffinity}
          pod:
            metadata:
              labels:
                $merge: ["${spec.inheritedMetadata.labels}"]
                cnpg.io/cluster: ${name}
                cnpg.io/podRole: instance
                app.kubernetes.io/name: postgresql
                app.kubernetes.io/instance: ${name}
                app.kubernetes.io/component: database
                app.kubernetes.io/managed-by: cloudnative-pg
            spec:
              nodeSelector: ${spec.affinity.nodeSelector}
              tolerations: ${spec.affinity.tolerations}
              topologySpreadConstraints: ${spec.topologySpreadConstraints}
              priorityClassName: ${spec.priorityClassName}
              schedulerName: ${spec.schedulerName}
              affinity:
                nodeAffinity: ${spec.affinity.nodeAffinity}
                podAffinity: ${spec.affinity.additionalPodAffinity}
                podAntiAffinity:
                  $merge:
                    - $when: apart
                      requiredDuringSchedulingIgnoredDuringExecution:
                        - {$when: strictly, $value: "${otherInstances}"}
                      preferredDuringSchedulingIgnoredDuringExecution:
                        - {$unless: strictly, weight: 100, podAffinityTerm: "${otherInstances}"}
                    - ${spec.affinity.additionalPodAntiAffinity}
              initContainers:
                - {name: bootstrap-controller, resources: "${spec.resources}"}
              containers:
                - {name: postgres, image: "${spec.imageName}", resources: "${spec.resources}"}
          claims:
            - $each: disk in disks
              metadata: {name: "${disk.volume}"}
              claimName: $(POD)${disk.suffix}
              spec:
                $merge: ["${disk.storage.pvcTemplate}"]
                storageClassName: ${disk.storage.storageClass}
                resources:
                  requests: {storage: "${disk.storage.size}"}
          rollout: {serial: true}
      budgets:
        - $when: budgeted && !(maintained && instances == 1)
          metadata: {name: "${name}-primary"}
          spec:
            minAvailable: 1
            selector:
              matchLabels: {cnpg.io/cluster: "${name}", cnpg.io/instanceRole: primary}
        - $when: budgeted && !maintained && instances >= 3
          metadata: {name: "${name}"}
          spec:
            minAvailable: ${instances - 2}
            selector:
              matchLabels: {cnpg.io/cluster: "${name}", cnpg.io/instanceRole: replica}

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: poolers.postgresql.cnpg.io}
    spec:
      kind: Pooler
      fields:
        spec: {instances: keep, cluster: keep, template: podTemplate, deploymentStrategy: keep}
      sets:
        - replicas: ${spec.instances ?? 1}
          selector:
            matchLabels: {cnpg.io/poolerName: "${name}"}
          pod:
            $merge: ["${spec.template}"]
            metadata:
              labels: {cnpg.io/poolerName: "${name}", cnpg.io/cluster: "${spec.cluster.name}", cnpg.io/podRole: pooler}
            spec:
              containers: [{name: pgbouncer}]
          rollout:
            type: ${spec.deploymentStrategy.type}
            maxSurge: ${spec.deploymentStrategy.rollingUpdate.maxSurge}
            maxUnavailable: ${spec.deploymentStrategy.rollingUpdate.maxUnavailable}
