// Package nodemap maps a cluster for the HTML report: how full each node is, where
// each workload's pods are, and which rules keep it off which nodes.
//
// A map holds several views of one cluster, such as before and after a drill.
// Whatever they, or two workloads, have in common is stored once, in a [Table].
package nodemap

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// MostCards is how many entries of one list a report shows, and so how many need a view.
const MostCards = 200

// A Map is a plain value that refers to nothing in the World.
// A node or workload has one number in all views: its name's place in Nodes or Workloads.
type Map struct {
	Views     []View `json:"views"`
	Nodes     Names  `json:"nodes"`
	Workloads Names  `json:"workloads"` // as namespace/Kind/name
	Pools     Names  `json:"pools"`
	Texts     Names  `json:"texts"` // labels, taints and rules

	Machines Table[Machine]          `json:"machines"`
	Amounts  Table[engine.Resources] `json:"amounts"`
	Rosters  Table[Roster]           `json:"rosters"`
	Reaches  Table[Reach]            `json:"reaches"`
	Sets     Table[Set]              `json:"sets"`

	// Namespace, if set, narrows the workloads to its own and those of manifests.
	Namespace string `json:"namespace"`

	first []nodeFacts // by number, as the first view found them
}

// Finish returns the map as an answer holds it, or nil for none.
func (a *Map) Finish() *answer.NodeMap {
	if a == nil {
		return nil
	}
	// With <, > and & escaped, no name can end the script element that holds the data. Numbers and strings cannot fail.
	data, _ := json.Marshal(a, json.Deterministic(true), jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
	m := &answer.NodeMap{JSON: data, Nodes: a.Nodes.List, Workloads: a.Workloads.List, Pools: a.Pools.List}
	for _, view := range a.Views {
		m.Views = append(m.Views, view.Name)
	}
	return m
}

// A View is the cluster at one moment. All but the first list only the nodes that differ from it.
type View struct {
	Name      string         `json:"name"`
	Nodes     []NodeView     `json:"nodes"`
	Removed   []int          `json:"removed,omitempty"` // in Nodes
	Workloads []WorkloadView `json:"workloads"`
	Partial   bool           `json:"partial,omitzero"` // it leaves out workloads that exist
}

// A NodeView is a place in each of Nodes, Machines and Amounts: what the node's pods request.
type NodeView [3]int

// A WorkloadView is a place in each of Workloads, Rosters and Reaches.
type WorkloadView [3]int

// A Machine is a node apart from its name and its pods. Annotations are left out: they can hold secrets.
type Machine struct {
	Zone        string `json:"zone"`
	Pool        int    `json:"pool"`              // in Pools
	Hostname    bool   `json:"hostname,omitzero"` // it has a hostname label that repeats its name
	State       State  `json:"state,omitempty"`
	Allocatable int    `json:"allocatable"` // in Amounts
	Labels      []int  `json:"labels"`      // in Texts, without that hostname
	Taints      []int  `json:"taints"`      // in Texts
}

// A State is what is unusual about a node.
type State string

// A node has the first that applies.
const (
	Down     State = "down"
	Cordoned State = "cordoned"
	Added    State = "new" // by an autoscaler, or as a surge node
)

// A Roster lists a workload's pods.
type Roster struct {
	Stem  string   `json:"stem"`  // what all their names start with
	Names []string `json:"names"` // the rest
	Nodes []int    `json:"nodes"` // -1 for none
	// Remarks are on the pods that are not simply running, by place in Names.
	Remarks map[int]string `json:"remarks,omitempty"`
}

// A Reach says where one pod of a workload may go: on any node that no rule excludes.
type Reach struct {
	Subject string `json:"subject,omitempty"` // which pod
	Rules   []Rule `json:"rules"`             // in the scheduler's order
	// Unknown says why there is no answer node by node.
	Unknown string `json:"unknown,omitempty"`
}

// A Rule is a place in Texts, and one in Sets: all the nodes that it would exclude alone.
type Rule [2]int

// Names numbers strings in the order in which they are met.
type Names struct {
	List   []string
	places map[string]int
}

// find returns a name's place, or -1.
func (n *Names) find(name string) int {
	if place, ok := n.places[name]; ok {
		return place
	}
	return -1
}

func (n *Names) add(name string) int {
	place, ok := n.places[name]
	if !ok {
		if n.places == nil {
			n.places = map[string]int{}
		}
		place = len(n.List)
		n.places[name], n.List = place, append(n.List, name)
	}
	return place
}

// MarshalJSONTo writes the list alone.
func (n *Names) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, n.List) }

// A Table holds each distinct value once.
type Table[T any] struct {
	List    []T
	encoded Names
}

func (t *Table[T]) add(value T) int {
	key, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // numbers and strings cannot fail
	place := t.encoded.add(string(key))
	if place == len(t.List) {
		t.List = append(t.List, value)
	}
	return place
}

// MarshalJSONTo writes the list alone.
func (t *Table[T]) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, t.List) }

// Key is what a Map calls a workload, given as "Deployment/web".
func Key(namespace, name string) string { return namespace + "/" + name }

func (a *Map) shows(wl *sim.Workload) bool {
	return a.Namespace == "" || wl.Namespace == a.Namespace || wl.Manifest != nil
}

func zoneOf(node *v1.Node) string {
	for _, key := range []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone, "zone"} {
		if zone := node.Labels[key]; zone != "" {
			return zone
		}
	}
	return ""
}
