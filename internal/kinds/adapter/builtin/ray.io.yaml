# KubeRay 1.7. Its three kinds hold one description of a cluster in different places.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: rayclusters.ray.io}
    spec:
      kind: RayCluster
      fields:
        spec: &cluster
          suspend: keep
          rayVersion: keep
          upgradeStrategy: {type: keep}
          enableInTreeAutoscaling: keep
          autoscalerOptions: {resources: keep}
          # A group's own resources are Ray's bookkeeping, and no request.
          headGroupSpec: {template: podTemplate, resources: ignore}
          workerGroupSpecs:
            {groupName: keep, template: podTemplate, resources: ignore, replicas: keep, minReplicas: keep, maxReplicas: keep, numOfHosts: keep, suspend: keep}
      let:
        <<: &common
          hosts: ${group.numOfHosts ?? 1}
          wanted: ${math.least(math.greatest(group.?replicas.orValue(0), group.?minReplicas.orValue(0)), group.?maxReplicas.orValue(2147483647))}
          headLabels: {ray.io/node-type: head}
          workerLabels: {ray.io/node-type: worker, ray.io/group: "${group.groupName}"}
          stopped: ${spec.suspend ?? cluster.suspend ?? false}
        cluster: ${spec}
        headSidecars: []
        rollout:
          type: "${spec.upgradeStrategy.type == 'Recreate' ? 'Recreate' : 'None' ?? 'None'}"
      sets:
        - &head
          $when: cluster
          name: ${name}-head
          replicas: "${stopped ? 0 : 1}"
          match: ${headLabels}
          selector:
            matchLabels: {$merge: ["${headLabels}"], ray.io/cluster: "${name}"}
          pod:
            $merge:
              - ${cluster.headGroupSpec.template}
              - spec: {containers: "${headSidecars}"}
            metadata:
              labels:
                {$merge: ["${headLabels}"], ray.io/cluster: "${name}", ray.io/group: headgroup, ray.io/is-ray-node: "yes", ray.io/identifier: "${name}-head"}
            spec:
              containers:
                - $when: cluster.enableInTreeAutoscaling
                  name: autoscaler
                  resources: "${cluster.autoscalerOptions.resources ?? {'requests': {'cpu': '500m', 'memory': '512Mi'}}}"
          rollout: ${rollout}
        - &workers
          $each: group in cluster.workerGroupSpecs
          $when: cluster
          name: ${name}-${group.groupName}-worker
          replicas: "${stopped || group.?suspend.orValue(false) ? 0 : wanted * hosts}"
          scale: ${group.replicas}
          groupSize: ${hosts}
          match: ${workerLabels}
          selector:
            matchLabels: {$merge: ["${workerLabels}"], ray.io/cluster: "${name}"}
          pod:
            $merge: ["${group.template}"]
            metadata:
              labels: {$merge: ["${workerLabels}"], ray.io/cluster: "${name}", ray.io/is-ray-node: "yes", ray.io/identifier: "${name}-worker"}
            spec:
              initContainers:
                - {name: wait-gcs-ready, resources: {requests: {cpu: 200m, memory: 256Mi}}}
          rollout: ${rollout}

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: rayjobs.ray.io}
    spec:
      kind: RayJob
      ends: true
      fields:
        spec: {suspend: keep, clusterSelector: keep, submissionMode: keep, submitterPodTemplate: podTemplate, rayClusterSpec: *cluster}
      let:
        <<: *common
        cluster: {$unless: size(spec.clusterSelector) > 0, $value: "${spec.rayClusterSpec}"}
        mode: ${spec.submissionMode ?? 'K8sJobMode'}
        submitter: {name: ray-job-submitter, resources: {requests: {cpu: 500m, memory: 200Mi}}}
        headSidecars:
          - {$when: mode == 'SidecarMode', $value: "${submitter}"}
        rollout: {type: None}
      sets:
        - *head
        - *workers
        - $when: mode == 'K8sJobMode'
          part: submitter
          style: Batch
          replicas: "${stopped ? 0 : 1}"
          pod:
            $merge:
              - ${spec.submitterPodTemplate}
              - {$unless: spec.submitterPodTemplate, spec: {restartPolicy: Never, containers: ["${submitter}"]}}

  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: rayservices.ray.io}
    spec:
      kind: RayService
      fields:
        spec: {suspend: keep, upgradeStrategy: {type: keep, clusterUpgradeOptions: {maxSurgePercent: keep}}, rayClusterConfig: *cluster}
      let:
        <<: *common
        cluster: ${spec.rayClusterConfig}
        headSidecars: []
        # A change builds a whole second cluster, unless it is only to counts, tolerations or gates.
        rollout:
          type: "${spec.upgradeStrategy.type == 'None' ? 'None' : 'RollingUpdate' ?? 'RollingUpdate'}"
          inWaves: true
          maxSurge: ${spec.upgradeStrategy.clusterUpgradeOptions.maxSurgePercent ?? 100}%
          maxUnavailable: 0
          trigger:
            - ${cluster.rayVersion}
            - >-
              ${([cluster.headGroupSpec] + cluster.?workerGroupSpecs.orValue([])).map(g, [g.template.?metadata.orValue({}),
                g.template.spec.transformMap(key, value, !(key in ['tolerations', 'schedulingGates']), value)])}
      sets: [*head, *workers]
