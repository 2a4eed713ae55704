# Every "hunter2" stands for something that must never reach a snapshot.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {example.com/token: hunter2}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum/config: hunter2}
    spec:
      serviceAccountName: default
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: dedicated
          operator: Exists
      initContainers:
        - {name: migrate, image: web, command: [migrate, --password, hunter2]}
      containers:
        - name: web
          image: web:1
          args: [--token=hunter2]
          ports: [{name: http, containerPort: 80}]
          resources: {requests: {cpu: 0.5}}
          env:
            - {name: PASSWORD, value: hunter2}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CPU, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
          readinessProbe: {httpGet: {port: http, httpHeaders: [{name: Authorization, value: hunter2}]}}
          livenessProbe: {grpc: {port: 80}}
          lifecycle: {preStop: {exec: {command: [echo, hunter2]}}}
          volumeMounts: [{name: config, mountPath: /config}]
      volumes:
        - {name: config, configMap: {name: hunter2}}
        - {name: keys, secret: {secretName: hunter2}}
        - {name: scratch}
        - {name: logs, hostPath: {path: /hunter2}}
        - {name: vault, csi: {driver: vault.example.com, volumeAttributes: {token: hunter2}}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db, env: [{name: PASSWORD, value: hunter2}]}]
  volumeClaimTemplates:
    - metadata: {name: data, annotations: {example.com/key: hunter2}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: backup, image: db, args: [hunter2]}]
---
apiVersion: v1
kind: Pod
metadata: {name: debug}
spec:
  containers: [{name: shell, image: shell, env: [{name: PASSWORD, value: hunter2}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: keys}
stringData: {password: hunter2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: kube-system}
data: {status: hunter2}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gluster}
provisioner: example.com/gluster
parameters: {restuserkey: hunter2}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: share}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteMany]
  mountOptions: [password=hunter2]
  csi: {driver: smb.example.com, volumeHandle: share, volumeAttributes: {password: hunter2}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mesh}
webhooks:
  - name: inject.mesh.example.com
    clientConfig: {url: "https://127.0.0.1:1/hunter2"}
    objectSelector: {matchLabels: {mesh: "on"}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    sideEffects: None
    admissionReviewVersions: [v1]
