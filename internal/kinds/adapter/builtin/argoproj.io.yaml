# Argo Rollouts 1.9.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: rollouts.argoproj.io}
    spec:
      kind: Rollout
      fields:
        spec:
          replicas: keep
          selector: keep
          paused: keep
          template: podTemplate
          workloadRef: keep
          strategy:
            blueGreen: {antiAffinity: keep}
            canary:
              antiAffinity: keep
              maxSurge: keep
              maxUnavailable: keep
              dynamicStableScale: keep
              trafficRouting: presence
              steps: {setWeight: keep, setCanaryScale: keep, experiment: unchecked}
        status: {currentPodHash: keep}
      related:
        workload:
          $when: spec.workloadRef
          kind: ${spec.workloadRef.kind}
          name: ${spec.workloadRef.name}
      let:
        replicas: ${spec.replicas ?? 1}
        selector: ${spec.selector ?? workload.spec.selector}
        canary: ${spec.strategy.canary}
        steps: ${canary.steps ?? []}
        weights: ${[0] + steps.filter(s, has(s.setWeight)).map(s, s.setWeight) + [100]}
        antiAffinity: ${canary.antiAffinity ?? spec.strategy.blueGreen.antiAffinity}
        otherRevisions:
          topologyKey: kubernetes.io/hostname
          labelSelector: ${selector}
          mismatchLabelKeys: [rollouts-pod-template-hash]
      unchecked:
        - $when: >-
            steps.exists(s, s.?setCanaryScale.?replicas.orValue(0) > replicas ||
              has(s.setCanaryScale) && canary.?dynamicStableScale.orValue(false))
          $value: a step sets the canary's size apart from its traffic, which may need more room than its adapter tells
      sets:
        - replicas: ${replicas}
          selector: ${selector}
          pod:
            $merge:
              - {$unless: spec.workloadRef, $value: "${spec.template}"}
              - {$when: spec.workloadRef, $value: "${workload.spec.template ?? workload.template}"}
          rollout:
            $merge:
              - $unless: canary.trafficRouting ?? spec.strategy.blueGreen
                maxSurge: ${canary.maxSurge}
                maxUnavailable: ${canary.maxUnavailable}
              # The stable pods stay until the traffic has moved.
              - $when: canary.trafficRouting ?? spec.strategy.blueGreen
                inWaves: true
                maxSurge: 100%
                maxUnavailable: 0
              # The most that any step adds before the stable side shrinks.
              - $when: has(canary.trafficRouting) && canary.dynamicStableScale
                maxSurge: >-
                  ${math.greatest(upTo(size(weights) - 1).map(i,
                    (replicas * weights[i + 1] + 99) / 100 + (replicas * (100 - weights[i]) + 99) / 100 - replicas))}
            paused: ${spec.paused}
            revisionLabel: rollouts-pod-template-hash
            currentRevision: ${status.currentPodHash}
            addedAffinity:
              podAntiAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - $when: antiAffinity.preferredDuringSchedulingIgnoredDuringExecution
                    weight: ${antiAffinity.preferredDuringSchedulingIgnoredDuringExecution.weight}
                    podAffinityTerm: ${otherRevisions}
                requiredDuringSchedulingIgnoredDuringExecution:
                  - $when: antiAffinity.requiredDuringSchedulingIgnoredDuringExecution
                    $unless: antiAffinity.preferredDuringSchedulingIgnoredDuringExecution
                    $value: ${otherRevisions}
