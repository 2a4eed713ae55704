# Objects that leave out every field that has a default.
apiVersion: apps/v1
kind: Deployment
metadata: {name: rich}
spec:
  selector: &selector {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      serviceAccount: old-style
      initContainers:
      - {name: pinned, image: "a@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
      - {name: pinned-latest, image: "a:latest@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}
      - {name: port, image: "localhost:5000/a"}
      - {name: placeholder, image: "IMAGE"}
      - {name: tagged, image: "example.com/a:V1"}
      containers:
      - name: main
        image: a
        ports: [{containerPort: 80}]
        resources: {limits: {cpu: 0.0001, memory: 1.5Gi}, requests: {memory: 0.1Gi}}
        env:
        - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        livenessProbe: {httpGet: {port: 80}}
        readinessProbe: {grpc: {port: 80}}
        startupProbe: {tcpSocket: {port: 80}}
        lifecycle: {preStop: {httpGet: {port: 80}}, postStart: {httpGet: {port: 80}}}
      volumes:
      - {name: none}
      - {name: secret, secret: {secretName: a}}
      - {name: config, configMap: {name: a}}
      - {name: host, hostPath: {path: /a}}
      - {name: down, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
      - name: projected
        projected:
          sources:
          - serviceAccountToken: {path: token}
          - downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}
      - {name: scratch, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
      - {name: iscsi, iscsi: {targetPortal: "10.0.0.1:3260", iqn: "iqn.2001-04.com.example:a", lun: 0}}
      - {name: rbd, rbd: {monitors: [a], image: a}}
      - {name: azure, azureDisk: {diskName: a, diskURI: "https://example.com/a"}}
      - {name: scale, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
---
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: plain}
  spec: &replicated
    selector: {matchLabels: {app: a}}
    template: &template {metadata: {labels: {app: a}}, spec: {hostNetwork: true, containers: &containers [{name: a, image: "a:1", ports: [{containerPort: 80}]}]}}
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: typed}, spec: {<<: *replicated, updateStrategy: {type: RollingUpdate}}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: plain}, spec: *replicated}
- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: plain}, spec: *replicated}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: recreate}, spec: {<<: *replicated, strategy: {type: Recreate}}}
- {apiVersion: v1, kind: ReplicationController, metadata: {name: plain}, spec: {template: *template}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: plain}
  spec: &job
    manualSelector: true
    selector: {matchLabels: {app: a}}
    template: &once {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: *containers}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: queue}, spec: {<<: *job, parallelism: 3}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: indexed}, spec: {<<: *job, completions: 3, completionMode: Indexed, backoffLimitPerIndex: 1}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: plain}, spec: {schedule: "@daily", jobTemplate: {spec: {template: *once}}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: plain}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: plain}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: a, volumeHandle: a}}}
- {apiVersion: v1, kind: LimitRange, metadata: {name: plain}, spec: {limits: [{type: Container, max: {cpu: 2}, min: {cpu: 1, memory: 1Mi}}, {type: Pod, max: {cpu: 4}}]}}
