# LeaderWorkerSet 0.10.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: leaderworkersets.leaderworkerset.x-k8s.io}
    spec:
      kind: LeaderWorkerSet
      fields:
        metadata:
          annotations:
            leaderworkerset.sigs.k8s.io/exclusive-topology: keep
            leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: unchecked
        spec:
          replicas: keep
          rolloutStrategy: keep
          leaderWorkerTemplate:
            {size: keep, restartPolicy: keep, leaderTemplate: podTemplate, workerTemplate: podTemplate, volumeClaimTemplates: claimTemplate}
      let:
        group: ${spec.leaderWorkerTemplate}
        groups: ${spec.replicas ?? 1}
        workers: ${group.?size.orValue(1) - 1}
        domain: ${metadata.annotations['leaderworkerset.sigs.k8s.io/exclusive-topology']}
        update: ${spec.rolloutStrategy.rollingUpdateConfiguration ?? {}}
        # Extra groups hold a rollout up only if none may be unavailable.
        surge: "${update.?maxUnavailable.orValue(1) in [0, '0%'] ? scaled(update.?maxSurge.orValue(0), groups) : 0}"
        leaders: {leaderworkerset.sigs.k8s.io/name: "${name}", leaderworkerset.sigs.k8s.io/worker-index: "0"}
        anyGroup:
          topologyKey: ${domain}
          labelSelector:
            matchExpressions: [{key: leaderworkerset.sigs.k8s.io/name, operator: Exists}]
      sets:
        - part: leaders
          style: Ordinal
          replicas: ${groups}
          selector: {matchLabels: "${leaders}"}
          podLabels:
            leaderworkerset.sigs.k8s.io/group-index: $(GROUP)
            leaderworkerset.sigs.k8s.io/group-key: &key ${digest(name)}-$(GROUP)
          together: leaderworkerset.sigs.k8s.io/group-index
          pod:
            $merge:
              - {$when: group.leaderTemplate, $value: "${group.leaderTemplate}"}
              - {$unless: group.leaderTemplate, $value: "${group.workerTemplate}"}
            metadata: {labels: "${leaders}"}
          claims: ${group.volumeClaimTemplates}
          addedAffinity:
            $when: domain
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {$merge: ["${anyGroup}"], matchLabelKeys: [leaderworkerset.sigs.k8s.io/group-key]}
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {$merge: ["${anyGroup}"], mismatchLabelKeys: [leaderworkerset.sigs.k8s.io/group-key]}
          rollout:
            serial: true
            maxSurge: ${surge}
            partition: ${update.partition}
            trigger: &trigger ["${group.leaderTemplate}", "${group.workerTemplate}", "${workers}"]
        - $when: workers > 0
          name: ${name}-workers
          style: Ordinal
          replicas: ${groups * workers}
          scale: ${spec.replicas}
          groupSize: ${workers}
          firstOrdinal: 1
          podName: ${name}-$(GROUP)-$(ORDINAL)
          selector:
            matchLabels: {leaderworkerset.sigs.k8s.io/name: "${name}"}
            matchExpressions: [{key: leaderworkerset.sigs.k8s.io/worker-index, operator: NotIn, values: ["0"]}]
          podLabels:
            leaderworkerset.sigs.k8s.io/group-index: $(GROUP)
            leaderworkerset.sigs.k8s.io/group-key: *key
            leaderworkerset.sigs.k8s.io/worker-index: $(ORDINAL)
          together: {$unless: "group.restartPolicy in ['None', 'Default']", $value: leaderworkerset.sigs.k8s.io/group-index}
          pod:
            $merge: ["${group.workerTemplate}"]
            metadata:
              labels: {leaderworkerset.sigs.k8s.io/name: "${name}"}
          claims: ${group.volumeClaimTemplates}
          # The operator waits for the leader's node, and then writes a nodeSelector. It comes to the same.
          addedAffinity:
            $when: domain
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: ${domain}
                  labelSelector: {matchLabels: "${leaders}"}
                  matchLabelKeys: [leaderworkerset.sigs.k8s.io/group-index]
          # Workers are replaced along with their leader.
          rollout:
            type: None
            serial: true
            maxSurge: ${surge * workers}
            trigger: *trigger
