# JobSet 0.12.
apiVersion: v1
kind: List
items:
  - apiVersion: berth.dev/v1
    kind: Adapter
    metadata: {name: jobsets.jobset.x-k8s.io}
    spec:
      kind: JobSet
      ends: true
      fields:
        metadata: &metadata
          annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: keep, alpha.jobset.sigs.k8s.io/node-selector: unchecked}
        spec:
          suspend: keep
          volumeClaimPolicies: unchecked
          replicatedJobs:
            name: keep
            replicas: keep
            dependsOn: keep
            template:
              metadata: *metadata
              spec: {parallelism: keep, completions: keep, completionMode: keep, template: podTemplate}
      let:
        job: ${jobs.template.spec}
        jobName: ${name}-${jobs.name}-${index}
        parallelism: ${job.parallelism ?? 1}
        domain: >-
          ${jobs.template.metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology'] ??
            metadata.annotations['alpha.jobset.sigs.k8s.io/exclusive-topology']}
        jobLabels:
          jobset.sigs.k8s.io/jobset-name: ${name}
          jobset.sigs.k8s.io/replicatedjob-name: ${jobs.name}
          jobset.sigs.k8s.io/job-index: ${string(index)}
        anyJob:
          topologyKey: ${domain}
          namespaceSelector: {}
          labelSelector:
            matchExpressions: [{key: jobset.sigs.k8s.io/jobset-name, operator: Exists}]
      unchecked:
        - $when: spec.replicatedJobs.exists(r, r.?dependsOn.orValue([]).exists(d, d.status == 'Complete'))
          $value: some of its Jobs start only once others are complete, which its adapter does not cover
      sets:
        - $each:
            - jobs in spec.replicatedJobs
            - index in upTo(jobs.?replicas.orValue(1))
          name: ${jobName}
          style: Batch
          indexed: ${job.completionMode == 'Indexed' ?? true}
          replicas: "${spec.?suspend.orValue(false) ? 0 : math.least(parallelism, job.?completions.orValue(parallelism))}"
          scale: ${job.parallelism}
          selector: {matchLabels: "${jobLabels}"}
          pod:
            $merge:
              - spec: {restartPolicy: OnFailure}
              - ${job.template}
            metadata:
              labels:
                $merge: ["${jobLabels}"]
                jobset.sigs.k8s.io/job-key: ${digest(metadata.namespace + '/' + jobName)}
          # The operator gives these to pod 0, and has the others follow it. It comes to the same.
          addedAffinity:
            $when: domain
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {$merge: ["${anyJob}"], matchLabelKeys: [jobset.sigs.k8s.io/job-key]}
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {$merge: ["${anyJob}"], mismatchLabelKeys: [jobset.sigs.k8s.io/job-key]}
