apiVersion: v1
items:
- apiVersion: berth.dev/v1
  kind: SnapshotInfo
  metadata:
    name: cluster
  clusterAutoscaler: true
- kind: MutatingWebhookConfiguration
  apiVersion: admissionregistration.k8s.io/v1
  metadata:
    name: mesh
  webhooks:
  - name: inject.mesh.example.com
    rules:
    - operations:
      - CREATE
      apiGroups:
      - ""
      apiVersions:
      - v1
      resources:
      - pods
    objectSelector:
      matchLabels:
        mesh: "on"
    sideEffects: None
- kind: Node
  apiVersion: v1
  metadata:
    name: general-a
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: general
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: general-a
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1a
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: general-b
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: general
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: general-b
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1b
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: general-c
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: general
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: general-c
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1c
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: gpu-a
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: gpu
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: gpu-a
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: g5.12xlarge
      nvidia.com/gpu.present: "true"
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1a
  spec:
    taints:
    - key: nvidia.com/gpu
      value: present
      effect: NoSchedule
  status:
    capacity:
      cpu: "48"
      ephemeral-storage: 100Gi
      memory: 192Gi
      nvidia.com/gpu: "4"
      pods: "110"
    allocatable:
      cpu: 47900m
      ephemeral-storage: 90Gi
      memory: 191Gi
      nvidia.com/gpu: "4"
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: pci-b
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: pci
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: pci-b
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      pci: "true"
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1b
  spec:
    taints:
    - key: pci
      value: "true"
      effect: NoSchedule
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: pci-c
    labels:
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: pci
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: pci-c
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      pci: "true"
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1c
  spec:
    taints:
    - key: pci
      value: "true"
      effect: NoSchedule
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: spot-a
    labels:
      eks.amazonaws.com/capacityType: SPOT
      eks.amazonaws.com/nodegroup: spot
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: spot-a
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1a
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: spot-b
    labels:
      eks.amazonaws.com/capacityType: SPOT
      eks.amazonaws.com/nodegroup: spot
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: spot-b
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1b
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: spot-c
    labels:
      eks.amazonaws.com/capacityType: SPOT
      eks.amazonaws.com/nodegroup: spot
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: spot-c
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m7i.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1c
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: ssd-a
    labels:
      disktype: ssd
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: ssd
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: ssd-a
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m6id.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1a
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: Node
  apiVersion: v1
  metadata:
    name: ssd-b
    labels:
      disktype: ssd
      eks.amazonaws.com/capacityType: ON_DEMAND
      eks.amazonaws.com/nodegroup: ssd
      kubernetes.io/arch: amd64
      kubernetes.io/hostname: ssd-b
      kubernetes.io/os: linux
      node.kubernetes.io/instance-type: m6id.xlarge
      topology.kubernetes.io/region: us-east-1
      topology.kubernetes.io/zone: us-east-1b
  spec: {}
  status:
    capacity:
      cpu: "4"
      ephemeral-storage: 100Gi
      memory: 16Gi
      pods: "110"
    allocatable:
      cpu: 3900m
      ephemeral-storage: 90Gi
      memory: 15Gi
      pods: "110"
    conditions:
    - type: Ready
      status: "True"
- kind: StorageClass
  apiVersion: storage.k8s.io/v1
  metadata:
    name: gluster
  provisioner: example.com/gluster
- kind: StorageClass
  apiVersion: storage.k8s.io/v1
  metadata:
    name: standard
    annotations:
      storageclass.kubernetes.io/is-default-class: "true"
  provisioner: ebs.csi.aws.com
  volumeBindingMode: WaitForFirstConsumer
- kind: PersistentVolume
  apiVersion: v1
  metadata:
    name: share
  spec:
    capacity:
      storage: 1Gi
    csi:
      driver: smb.example.com
      volumeHandle: share
    accessModes:
    - ReadWriteMany
  status: {}
- kind: Deployment
  apiVersion: apps/v1
  metadata:
    name: web
    namespace: default
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: web
    template:
      metadata:
        labels:
          app: web
        annotations:
          berth.dev/digest: be74ee6c
      spec:
        volumes:
        - name: config
          configMap: {}
        - name: keys
          secret: {}
        - name: scratch
        - name: logs
          hostPath: {}
        - name: vault
          csi:
            driver: vault.example.com
        - name: token
          projected: {}
        initContainers:
        - name: migrate
          image: web
          resources: {}
        containers:
        - name: web
          image: web:1
          ports:
          - containerPort: 80
          resources:
            requests:
              cpu: 500m
        nodeSelector:
          kubernetes.io/os: linux
        serviceAccountName: default
        tolerations:
        - key: dedicated
          operator: Exists
    strategy: {}
  status: {}
- kind: StatefulSet
  apiVersion: apps/v1
  metadata:
    name: db
    namespace: default
  spec:
    selector:
      matchLabels:
        app: db
    template:
      metadata:
        labels:
          app: db
        annotations:
          berth.dev/digest: 53d0fc00
      spec:
        containers:
        - name: db
          image: db
          resources: {}
    volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
    serviceName: ""
    updateStrategy: {}
  status:
    replicas: 0
    availableReplicas: 0
- kind: CronJob
  apiVersion: batch/v1
  metadata:
    name: backup
    namespace: default
  spec:
    schedule: "@daily"
    jobTemplate:
      metadata: {}
      spec:
        template:
          metadata:
            annotations:
              berth.dev/digest: a55566b8
          spec:
            containers:
            - name: backup
              image: db
              resources: {}
            restartPolicy: Never
- kind: Pod
  apiVersion: v1
  metadata:
    name: debug
    namespace: default
  spec:
    containers:
    - name: shell
      image: shell
      resources: {}
  status: {}
kind: List
