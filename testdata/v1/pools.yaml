# A cluster that does not exist yet, described by its pools.
apiVersion: berth.dev/v1
kind: NodePools
pools:
- name: general
  count: 3
  max: 9
  size: {cpu: 4, memory: 16Gi}
  zones: [us-east-1a, us-east-1b, us-east-1c]
  labels: {eks.amazonaws.com/nodegroup: general}
- name: gpu
  count: 0
  max: 2
  size: {cpu: 48, memory: 192Gi, nvidia.com/gpu: 4}
  zones: [us-east-1a]
  labels: {eks.amazonaws.com/nodegroup: gpu}
  taints: ["nvidia.com/gpu=present:NoSchedule"]
