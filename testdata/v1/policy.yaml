apiVersion: berth.dev/v1
kind: Policy
disable: [missing-requests]        # rules to switch off
policies:
- name: pci
  workloads: {labels: app=payments}
  except: [{kinds: [DaemonSet]}]
  onlyOn: pci=true
  reserves: pci=true
- name: front-door
  severity: warning                # error by default
  workloads: {names: [storefront]}
  neverOnSpot: true
  minZones: 2
  hasBudget: true
  survives: [node, zone]
