package why_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func zones(specOfC string) []string {
	return []string{node("a1", zone+": zone-a", ""), node("b1", zone+": zone-b", ""), node("c1", zone+": zone-c", specOfC)}
}

func with(objects []string, more ...string) []string { return slices.Concat(objects, more) }

func claim(name, spec string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}, ` + spec + `}}`
}

func class(name, provisioner string) string {
	return `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ` + name + `}, provisioner: ` + provisioner + `, volumeBindingMode: WaitForFirstConsumer}`
}

func quota(hard string) string {
	return `{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {` + hard + `}}}`
}

func limitRange(limits string) string {
	return `{apiVersion: v1, kind: LimitRange, metadata: {name: bounds}, spec: {limits: [{type: Container, ` + limits + `}]}}`
}

// TestKinds has one case for each kind of trouble: what the first cause says, and which fix comes first.
func TestKinds(t *testing.T) {
	three := zones("")
	gpus := with(three, node("g1", "pool: gpu", taint("dedicated", "gpu", "NoSchedule")))
	one := func(manifests ...string) []string { return manifests }
	const controlPlane = "node-role.kubernetes.io/control-plane"
	for name, c := range map[string]struct {
		cluster, manifests []string
		cause, fix         string
	}{
		"typo in a value":     {with(three, node("g1", "pool: gpu", "")), one(web(1, "nodeSelector: {pool: gup}")), "did you mean pool=gpu (g1)?", "change pool=gup to pool=gpu"},
		"wrong case":          {with(three, node("s1", "type: SPOT", "")), one(web(1, "nodeSelector: {type: spot}")), "type=SPOT", "change type=spot to type=SPOT"},
		"true for empty":      {with(three, node("w1", `role/infra: ""`, "")), one(web(1, `nodeSelector: {role/infra: "true"}`)), `role/infra=""`, `to role/infra=""`},
		"key without prefix":  {three, one(web(1, "nodeSelector: {zone: zone-b}")), zone + "=zone-b", "to " + zone + "=zone-b"},
		"zone that is not":    {three, one(web(1, "nodeSelector: {"+zone+": zone-d}")), "the cluster has only zone-a, zone-b and zone-c", "change " + zone + "=zone-d"},
		"other cloud's label": {with(three, node("s1", "karpenter.sh/capacity-type: spot", "")), one(web(1, "nodeSelector: {eks.amazonaws.com/capacityType: SPOT}")), "another platform's", "karpenter.sh/capacity-type=spot"},
		"label nowhere":       {three, one(web(1, "nodeSelector: {disk: nvme}")), "no node has the label disk", "add 1 node like a1 (in zone-a) but with disk=nvme"},
		"and for or": {three, one(web(1, fixture.Affinity(fixture.OnNodes(fixture.Is(zone, "In", "zone-a")+", "+fixture.Is(zone, "In", "zone-b"))))),
			"contradict", "merge the two expressions"},
		"typo among alternatives": {three, one(web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "Exists"), fixture.Is(zone, "In", "Zone-A"))))),
			"did you mean " + zone + "=zone-a", "=Zone-A to"},
		"pod's label on a node": {with(three, pod("db", "app: db", "nodeName: b1")), one(web(1, "nodeSelector: {app: db}")), "a label of pods", "by pod affinity"},

		"no toleration":  {gpus, one(web(1, "nodeSelector: {pool: gpu}")), "g1 has the taint dedicated=gpu:NoSchedule", "tolerate the taint dedicated=gpu"},
		"wrong effect":   {gpus, one(web(1, "nodeSelector: {pool: gpu}, tolerations: [{key: dedicated, value: gpu, effect: NoExecute}]")), "effect NoExecute, not NoSchedule", "correct the toleration"},
		"typo and taint": {gpus, one(web(1, "nodeSelector: {pool: gup}")), "pool=gpu", "change pool=gup to pool=gpu; and tolerate the taint"},
		"only a control plane": {one(node("cp", controlPlane+`: ""`, taint(controlPlane, "", "NoSchedule"))), one(web(1, "")),
			"reserved for the control plane", "add 1 node the size of cp, for ordinary pods"},
		"cordon":    {one(node("n1", "", "unschedulable: true, "+taint("node.kubernetes.io/unschedulable", "", "NoSchedule"))), one(web(1, "")), "n1 is cordoned", "uncordon n1"},
		"node down": {one(node("n1", "", taint("node.kubernetes.io/disk-pressure", "", "NoSchedule"))), one(web(1, "")), "short of disk space", "add 1 node like n1"},

		"just too large":    {three, one(web(1, requests("memory: 17Gi"))), "even when empty", "lower its memory request from 17Gi to 16Gi"},
		"far too large":     {three, one(web(1, requests("memory: 48Gi"))), "the largest, a1, has 16Gi", "at least 48Gi memory"},
		"cores for millis":  {three, one(web(1, requests("cpu: 500"))), "it needs 500 cpu", "correct the unit: ask for 500m cpu"},
		"limit as request":  {three, one(web(1, "containers: [{name: main, image: app, resources: {limits: {cpu: 5}}}]")), "a limit with no request", "from 5 to 4"},
		"too many replicas": {three, one(web(9, requests("cpu: 2"))), "none is free on all 3 nodes", "add 2 nodes like a1"},
		"no GPU":            {three, one(web(1, "containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpu: 1}}}]")), "which no node offers", "1 nvidia.com/gpu"},
		"own host port":     {three, one(web(4, "containers: [{name: main, image: app, ports: [{containerPort: 80, hostPort: 80}]}]")), "held by its own replicas", "add 1 node"},

		"spread counts a tainted zone": {zones(taint("dedicated", "x", "NoSchedule")), one(web(4, fixture.Spread("web", zone))), "must wait for zone-c (0 pods)", "nodeTaintsPolicy: Honor"},
		"minDomains":                   {three, one(web(5, fixture.Spread("web", zone, "minDomains: 4"))), "expects 4 zones (minDomains) and finds 3", "lower minDomains from 4 to 3"},
		"spread over a retired label":  {three, one(web(2, fixture.Spread("web", "failure-domain.beta.kubernetes.io/zone"))), "deprecated", "spread over " + zone},
		"spread without zones":         {one(node("n1", "", "")), one(web(2, fixture.Spread("web", zone))), "which no node has", "spread over " + host},
		"spread held by a full zone":   {with(three, pod("hog", "", requests("cpu: 4")+"nodeName: c1")), one(web(4, requests("cpu: 1")+fixture.Spread("web", zone))), "zone-c (0 pods)", "add 1 node like c1"},
		"more replicas than zones":     {with(three, node("a2", zone+": zone-a", "")), one(web(4, fixture.Apart("web", zone))), "one replica per zone", "preferred instead of required"},
		"anti-affinity too broad": {with(three, pod("api", "tier: front", "nodeName: a1")), one(web(3, fixture.Affinity(fixture.Without(fixture.Term("tier: front", host))))),
			"not only its own replicas but also Pod default/api", "narrow its anti-affinity to its own replicas (app=web)"},
		"affinity to another key": {with(three, pod("db", "app.kubernetes.io/name: db", "nodeName: b1")), one(web(1, fixture.Beside("db", host))),
			"did you mean app.kubernetes.io/name=db", "from app=db to app.kubernetes.io/name=db"},
		"affinity to a Pending pod": {three, one(controller("Deployment", "api", "replicas: 1", fixture.Beside("web", host)), web(1, "nodeSelector: {"+zone+": Zone-A}")),
			"which has no node itself", "for Deployment default/web, change"},

		"claim misspelt": {with(three, class("fast", "csi"), claim("dtaa", "storageClassName: fast")), one(web(1, mountsData)), "did you mean dtaa?", "from data to dtaa"},
		"claim missing":  {with(three, class("fast", "csi")), one(web(1, mountsData)), "does not exist", "create the claim data, of class fast"},
		"class missing":  {with(three, class("gp3", "csi")), one(claim("data", "storageClassName: standard"), web(1, mountsData)), "the cluster has only gp3", "use the StorageClass gp3"},
		"class misspelt": {with(three, class("standard", "csi")), one(claim("data", "storageClassName: standrad"), web(1, mountsData)), "did you mean standard?", "use the StorageClass standard"},
		"similar claim is taken": {with(three, class("fast", "csi"), strings.Replace(claim("dtaa", "storageClassName: fast"), "ReadWriteOnce", "ReadWriteOncePod", 1),
			pod("holder", "", "nodeName: a1, volumes: [{name: d, persistentVolumeClaim: {claimName: dtaa}}]")), one(web(1, mountsData)), "did you mean dtaa?", "create the claim data"},
		"no default class": {with(three, class("gp3", "csi")), one(controller("StatefulSet", "db", "replicas: 2, volumeClaimTemplates: ["+claim("data", "")+"]", "")), "no default class", "use the StorageClass gp3"},
		"local volume too small": {with(three, class("local", "kubernetes.io/no-provisioner"),
			`{apiVersion: v1, kind: PersistentVolume, metadata: {name: small}, status: {phase: Available}, spec: {storageClassName: local, capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /d}}}`),
			one(claim("data", "storageClassName: local"), web(1, mountsData)), "the largest free volume, small, has 5Gi", "ask for 5Gi"},
		"volume's zone is gone": {with(three, boundVolume(zone, "zone-d")...), one(web(1, mountsData)), "the cluster has no such node", "but with " + zone + "=zone-d"},

		"over quota":          {with(three, quota("requests.cpu: 2")), one(web(3, requests("cpu: 1"))), "no room for 1 more requests.cpu with 2 of 2 used", "requests.cpu from 2 to 3"},
		"quota wants amounts": {with(three, quota("limits.memory: 8Gi, requests.cpu: 4")), one(web(1, "")), "every container state limits.memory and requests.cpu", "state limits.memory and requests.cpu"},
		"over a LimitRange":   {with(three, limitRange("max: {cpu: 1}")), one(web(1, "containers: [{name: main, image: app, resources: {limits: {cpu: 2}}}]")), "maximum cpu usage", "within the LimitRange"},
		"over default limit":  {with(three, limitRange("default: {cpu: 1}")), one(web(1, requests("cpu: 2"))), "more than the default limit", "state a limit"},
		"PriorityClass typo":  {three, one(web(1, "priorityClassName: system-node-critcal")), "never created", "to system-node-critical"},
		"gate":                {three, one(pod("p", "", "schedulingGates: [{name: example.com/quota}]")), "gate example.com/quota", "remove the scheduling gate"},
		"missing scheduler":   {three, one(web(1, "schedulerName: volcano")), "the scheduler volcano", "have default-scheduler place it"},
		"no such nodeName":    {with(three, node("worker", "", "")), one(pod("p", "", "nodeName: wroker")), "did you mean worker?", "change nodeName"},
	} {
		t.Run(name, func(t *testing.T) {
			s := setting{c.cluster, c.manifests}
			g := s.explain(t, why.Options{}).Groups[0]
			if len(g.Causes) == 0 || !strings.Contains(g.Causes[0].Text, c.cause) {
				t.Errorf("the causes are %+v\nwant first: %s", g.Causes, c.cause)
			}
			if len(g.Fixes) == 0 || !strings.Contains(g.Fixes[0].Text, c.fix) {
				t.Errorf("the fixes are %q\nwant first: %s", texts(g.Fixes), c.fix)
			}
			for _, fix := range g.Fixes {
				if n := s.fixed(t, fix).unplaced(t, g.Workload); n > 0 {
					t.Errorf("%q leaves %d pods without a node", fix.Text, n)
				}
			}
		})
	}
}

func texts(fixes []answer.Fix) (list []string) {
	for _, fix := range fixes {
		list = append(list, fix.Text)
	}
	return list
}

func TestIncidents(t *testing.T) {
	want := map[string]struct{ rule, fix string }{
		"affinity-to-absent-pod":         {"pod-affinity", "preferred instead of required"},
		"affinity-wrong-namespace":       {"pod-affinity", "namespaces: [shop]"},
		"daemonset-on-full-node":         {"resources", "PriorityClass"},
		"deprecated-beta-label":          {"node-selector", "to kubernetes.io/os=linux"},
		"existing-pods-repel-newcomer":   {"repelled", "change its label"},
		"gt-with-decimal":                {"node-affinity", "to example.com/firmware > 7"},
		"host-port-taken":                {"host-port", "from port 9100 to 9101"},
		"hostname-typo":                  {"node-affinity", "=worker-2"},
		"more-replicas-than-nodes":       {"pod-anti-affinity", "add 2 nodes"},
		"priority-never-preempts":        {"resources", "add 1 node"},
		"rollout-anti-affinity-deadlock": {"rollout", "maxUnavailable: 1"},
		"selector-contradicts-affinity":  {"node-affinity", "from its node affinity"},
		"self-affinity-fills-one-node":   {"pod-affinity", "preferred instead of required"},
		"too-many-pods":                  {"pod-limit", "raise the pod limit"},
		"volume-zone-conflict":           {"volume-location", "zone=zone-b"},
	}
	read := func(path string) []string {
		text, err := os.ReadFile(path)
		must(t, err)
		return strings.Split(string(text), "\n---\n")
	}
	for _, incident := range fixture.Incidents(t) {
		t.Run(incident.Name, func(t *testing.T) {
			r := setting{read(incident.Cluster), read(incident.Workload)}.explain(t, why.Options{})
			if r.Summary.Pending != incident.Pending {
				t.Fatalf("%d pods are pending, want %d", r.Summary.Pending, incident.Pending)
			}
			if incident.Pending == 0 {
				return
			}
			if g, w := r.Groups[0], want[incident.Name]; g.Causes[0].Rule != w.rule || len(g.Fixes) == 0 || !strings.Contains(g.Fixes[0].Text, w.fix) {
				t.Errorf("the cause is %s and the fixes are %q, want %v", g.Causes[0].Rule, texts(g.Fixes), w)
			}
		})
	}
}

func TestFixThatBreaksIsolationIsNeverFirst(t *testing.T) {
	cluster := with([]string{node("open", "", ""), node("vault", `pci: "true"`, "")}, pod("hog", "", requests("cpu: 4")+"nodeName: vault"))
	g := setting{cluster, []string{web(1, requests("cpu: 1")+`nodeSelector: {pci: "true"}`)}}.explain(t, why.Options{}).Groups[0]
	if g.Fixes[0].Text != "add 1 node like vault" || !slices.ContainsFunc(g.Fixes, func(f answer.Fix) bool { return f.BreaksIsolation }) {
		t.Errorf("the fixes are %q, want another vault first and a marked one later", texts(g.Fixes))
	}

	// With its volume on the control plane, nothing else will do.
	const key = "node-role.kubernetes.io/control-plane"
	cluster = with(boundVolume(host, "cp"), node("cp", "", taint(key, "", "NoSchedule")), node("worker", "", ""))
	g = setting{cluster, []string{web(1, mountsData)}}.explain(t, why.Options{}).Groups[0]
	if len(g.Fixes) > 0 || !strings.Contains(strings.Join(g.Notes, "\n"), "breaks isolation") {
		t.Errorf("the fixes are %q and the notes %q, want only a note", texts(g.Fixes), g.Notes)
	}
}

func TestRoomInTotalButOnNoNode(t *testing.T) {
	cluster := zones("")
	for _, name := range []string{"a1", "b1", "c1"} {
		cluster = append(cluster, pod("on-"+name, "", requests("cpu: 3")+"nodeName: "+name))
	}
	g := setting{cluster, []string{web(1, requests("cpu: 2"))}}.explain(t, why.Options{}).Groups[0]
	if notes := strings.Join(g.Notes, "\n"); !strings.Contains(notes, "3 cpu free across all 3 nodes") || !strings.Contains(notes, "no lower priority") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestStorageThatNoFixCanSupplyIsSpeltOut(t *testing.T) {
	for want, objects := range map[string][]string{
		"create the PersistentVolumeClaim data in namespace default":       nil,
		"create the StorageClass fast":                                     {claim("data", "storageClassName: fast")},
		"create a default StorageClass, or a PersistentVolume of at least": {claim("data", "")},
		"10Gi with the access modes [ReadWriteOnce] and no class":          {claim("data", `storageClassName: ""`)},
		"[ReadWriteOnce] and storageClassName: local":                      {claim("data", "storageClassName: local"), class("local", "kubernetes.io/no-provisioner")},
	} {
		g := setting{zones(""), with(objects, web(1, mountsData))}.explain(t, why.Options{}).Groups[0]
		if len(g.Fixes) > 0 || !strings.Contains(strings.Join(g.Notes, "\n"), want) {
			t.Errorf("the fixes are %q and the notes %q, want only a note with %q", texts(g.Fixes), g.Notes, want)
		}
	}
}

func TestNodesOfAnAutoscalerAreOwnedUpTo(t *testing.T) {
	pool := `{apiVersion: berth.dev/v1, kind: NodePools, pools: [{name: main, count: 1, max: 2, size: {cpu: 4, memory: 16Gi}}]}`
	g := setting{[]string{pool}, []string{web(3, requests("cpu: 3"))}}.explain(t, why.Options{}).Groups[0]
	if g.Funnel[0].Removed != 2 || !strings.Contains(g.Message, "0/1 nodes") || !strings.Contains(strings.Join(g.Notes, "\n"), "counts 1 node that an autoscaler would add") {
		t.Errorf("the funnel is %+v, the message %q and the notes %q", g.Funnel, g.Message, g.Notes)
	}
}

func owned(name, kind, owner, labels, fields string) string {
	reference := "ownerReferences: [{apiVersion: apps/v1, kind: " + kind + ", name: " + owner + ", uid: u, controller: true}], labels:"
	return strings.Replace(pod(name, labels, fields), "labels:", reference, 1)
}

func TestStatefulSetInClusterNeedsItsStuckPodDeleted(t *testing.T) {
	const typo = "nodeSelector: {" + zone + ": Zone-A}"
	r := setting{cluster: with(zones(""), controller("StatefulSet", "db", "replicas: 2", typo), owned("db-0", "StatefulSet", "db", "app: db", typo))}.explain(t, why.Options{})
	if len(r.Groups) != 2 || r.Groups[1].Causes[0].Rule != "statefulset-order" {
		t.Fatalf("the groups are %+v, want a Pending pod and a held one", r.Groups)
	}
	if fix := r.Groups[0].Fixes[0]; !slices.Equal(fix.DeletePods, []string{"default/db-0"}) {
		t.Errorf("%q deletes %q", fix.Text, fix.DeletePods)
	}
}

func TestPodsThatWereNeverCreatedAreFound(t *testing.T) {
	r := setting{cluster: with(zones(""), quota("pods: 0"), web(2, ""))}.explain(t, why.Options{})
	if r.Summary.Rejected != 2 || r.Groups[0].Fixes[0].Changes[0].Kind != "ResourceQuota" {
		t.Errorf("the answer is %+v", r)
	}
}

func TestSnapshotOfPodsAloneStillGetsAFix(t *testing.T) {
	stuck := owned("web-5d-x", "ReplicaSet", "web-5d", "app: web, pod-template-hash: 5d", "nodeSelector: {"+zone+": Zone-A}")
	fix := setting{cluster: with(zones(""), stuck)}.explain(t, why.Options{}).Groups[0].Fixes[0]
	if c := fix.Changes[0]; c.Kind != "Deployment" || c.Name != "web" || c.Patch[0].Path != "/spec/template/spec/nodeSelector/topology.kubernetes.io~1zone" {
		t.Errorf("the first fix is %+v", fix)
	}
}

func TestDaemonSetThatSuitsNoNode(t *testing.T) {
	s := setting{cluster: with(zones(""), controller("DaemonSet", "agent", "", "nodeSelector: {"+zone+": Zone-A}"))}
	g := s.explain(t, why.Options{Target: &sim.Ref{Namespace: "default", Kind: "DaemonSet", Name: "agent"}}).Groups[0]
	if len(g.Fixes) == 0 || !strings.Contains(g.Fixes[0].Text, "=zone-a") {
		t.Errorf("the causes are %+v and the fixes %q", g.Causes, texts(g.Fixes))
	}
}

func TestCustomResourceIsNotAssumedToFit(t *testing.T) {
	custom := `{apiVersion: example.com/v1, kind: Rollout, metadata: {name: web}, spec: {template: {spec: {containers: [{name: main, image: app}]}}}}`
	if r := (setting{zones(""), []string{custom}}).explain(t, why.Options{}); r.OK() || r.Pods[0].Causes[0].Rule != "unchecked" {
		t.Errorf("the answer is %+v", r)
	}
}

func TestCronJobAnswersForItsJobs(t *testing.T) {
	const job = `spec: {template: {spec: {containers: [{name: main, image: app}], nodeSelector: {disk: ssd}}}}`
	s := setting{cluster: with(zones(""),
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "@daily", jobTemplate: {`+job+`}}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: nightly-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: u, controller: true}]}, `+job+`}`,
		owned("nightly-1-x", "Job", "nightly-1", "", "nodeSelector: {disk: ssd}"))}
	if r := s.explain(t, why.Options{Target: &sim.Ref{Namespace: "default", Kind: "CronJob", Name: "nightly"}}); r.Summary.Pending != 1 {
		t.Errorf("the answer is %+v", r)
	}
}

func TestPlacedPod(t *testing.T) {
	prefers := func(weight, value string) string {
		return "{weight: " + weight + ", preference: {matchExpressions: [{key: " + zone + ", operator: In, values: [" + value + "]}]}}"
	}
	fields := fixture.Affinity("nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [" + prefers("80", "zone-b") + ", " + prefers("20", "zone-c") + "]}")
	at := setting{zones(""), []string{pod("p", "", fields)}}.explain(t, why.Options{}).Groups[0].Placement
	if at.Node != "b1" || at.Rival != "c1" || at.Scores[0] != (answer.Score{Plugin: "NodeAffinity", Node: 200, Rival: 50}) || !strings.Contains(at.Text, "150 more than c1") {
		t.Errorf("the placement is %+v", at)
	}
	if len(at.Unmet) != 1 || !strings.Contains(at.Unmet[0].Text, "zone-c") {
		t.Errorf("the unmet preferences are %+v", at.Unmet)
	}

	target := &sim.Ref{Namespace: "default", Kind: "Pod", Name: "p"}
	at = setting{cluster: with(zones(""), pod("p", "", fields+", nodeName: a1"))}.explain(t, why.Options{Target: target}).Groups[0].Placement
	if !strings.Contains(at.Text, "today b1 would win, by 200") || len(at.Unmet) != 2 {
		t.Errorf("the placement of a running pod is %+v", at)
	}
}

func TestLongFixForManyPodsIsSaidOnce(t *testing.T) {
	apart := fixture.Affinity(fixture.Without(fixture.Term("app: web", host)))
	for pending, once := range map[int]bool{100: false, 101: true} {
		r := setting{[]string{node("a", "", "")}, []string{web(1+pending, apart)}}.explain(t, why.Options{})
		pods := slices.DeleteFunc(r.Pods, func(p answer.ExplainedPod) bool { return p.Status != sim.Pending })
		long := slices.IndexFunc(pods[0].Fixes, func(fix answer.Fix) bool { return len(fix.Changes) == pending })
		if len(pods) != pending || long < 0 || len(pods[0].Fixes) < 2 {
			t.Fatalf("%d of %d pods are Pending, and the first has the fixes %q", len(pods), pending, texts(pods[0].Fixes))
		}
		want := slices.Clone(pods[0].Fixes)
		if once {
			want[long].Changes, want[long].SameAs = nil, pods[0].Name
		}
		for _, p := range pods[1:] {
			if !reflect.DeepEqual(p.Fixes, want) {
				t.Fatalf("of %d pods, %s has a fix of %d changes that is the same as %q", pending, p.Name, len(p.Fixes[long].Changes), p.Fixes[long].SameAs)
			}
		}
	}
}

func TestFixAdmitsThatAPodMadeAnewIsRefused(t *testing.T) {
	// The node has lost the label since, so its kubelet would not take the pod again.
	resident := pod("resident", "", "nodeName: a, nodeSelector: {disk: ssd}, "+fixture.Affinity(fixture.Without(fixture.Term("app: web", host))))
	fixes := setting{[]string{node("a", "", ""), resident}, []string{web(1, "")}}.explain(t, why.Options{}).Groups[0].Fixes
	i := slices.IndexFunc(fixes, func(fix answer.Fix) bool { return fix.Changes[0].Name == "resident" && fix.Changes[0].Recreate })
	if i < 1 || !strings.Contains(fixes[i].GivesUp, "no node is left for 1 pod of Pod default/resident") {
		t.Errorf("fix %d of %q should come after a harmless one, and say what is lost", i, texts(fixes))
	}
}
