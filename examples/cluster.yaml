# A small cluster in three zones, as `kubectl get -o yaml` would show it with the noise left out.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
# General purpose: one on-demand node in each zone.
apiVersion: v1
kind: Node
metadata:
  name: general-a
  labels:
    kubernetes.io/hostname: general-a
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    eks.amazonaws.com/nodegroup: general
    eks.amazonaws.com/capacityType: ON_DEMAND
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-b
  labels:
    kubernetes.io/hostname: general-b
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1b
    eks.amazonaws.com/nodegroup: general
    eks.amazonaws.com/capacityType: ON_DEMAND
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: general-c
  labels:
    kubernetes.io/hostname: general-c
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1c
    eks.amazonaws.com/nodegroup: general
    eks.amazonaws.com/capacityType: ON_DEMAND
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
# Spot: cheap, and may be taken back at any time.
apiVersion: v1
kind: Node
metadata:
  name: spot-a
  labels:
    kubernetes.io/hostname: spot-a
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    eks.amazonaws.com/nodegroup: spot
    eks.amazonaws.com/capacityType: SPOT
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-b
  labels:
    kubernetes.io/hostname: spot-b
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1b
    eks.amazonaws.com/nodegroup: spot
    eks.amazonaws.com/capacityType: SPOT
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: spot-c
  labels:
    kubernetes.io/hostname: spot-c
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1c
    eks.amazonaws.com/nodegroup: spot
    eks.amazonaws.com/capacityType: SPOT
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
# Local SSDs.
apiVersion: v1
kind: Node
metadata:
  name: ssd-a
  labels:
    kubernetes.io/hostname: ssd-a
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m6id.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    eks.amazonaws.com/nodegroup: ssd
    eks.amazonaws.com/capacityType: ON_DEMAND
    disktype: ssd
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: ssd-b
  labels:
    kubernetes.io/hostname: ssd-b
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m6id.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1b
    eks.amazonaws.com/nodegroup: ssd
    eks.amazonaws.com/capacityType: ON_DEMAND
    disktype: ssd
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
# GPUs, tainted to keep other pods off.
apiVersion: v1
kind: Node
metadata:
  name: gpu-a
  labels:
    kubernetes.io/hostname: gpu-a
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: g5.12xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
    eks.amazonaws.com/nodegroup: gpu
    eks.amazonaws.com/capacityType: ON_DEMAND
    nvidia.com/gpu.present: "true"
spec:
  taints:
  - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
status:
  capacity: {cpu: "48", memory: 192Gi, ephemeral-storage: 100Gi, pods: "110", nvidia.com/gpu: "4"}
  allocatable: {cpu: 47900m, memory: 191Gi, ephemeral-storage: 90Gi, pods: "110", nvidia.com/gpu: "4"}
  conditions:
  - {type: Ready, status: "True"}
---
# Reserved for workloads that handle card data.
apiVersion: v1
kind: Node
metadata:
  name: pci-b
  labels:
    kubernetes.io/hostname: pci-b
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1b
    eks.amazonaws.com/nodegroup: pci
    eks.amazonaws.com/capacityType: ON_DEMAND
    pci: "true"
spec:
  taints:
  - {key: pci, value: "true", effect: NoSchedule}
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Node
metadata:
  name: pci-c
  labels:
    kubernetes.io/hostname: pci-c
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    node.kubernetes.io/instance-type: m7i.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1c
    eks.amazonaws.com/nodegroup: pci
    eks.amazonaws.com/capacityType: ON_DEMAND
    pci: "true"
spec:
  taints:
  - {key: pci, value: "true", effect: NoSchedule}
status:
  capacity: {cpu: "4", memory: 16Gi, ephemeral-storage: 100Gi, pods: "110"}
  allocatable: {cpu: 3900m, memory: 15Gi, ephemeral-storage: 90Gi, pods: "110"}
  conditions:
  - {type: Ready, status: "True"}
