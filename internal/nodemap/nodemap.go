// Package nodemap maps a cluster for the HTML report: how full each node is, where
// each workload's pods are, and which rules keep it off which nodes.
//
// A map holds several views of one cluster, such as before and after a drill.
// Whatever they, or two workloads, have in common is stored once, in a [Table].
package nodemap

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Map is a plain value that refers to nothing in the World. Its JSON is for the report's script alone.
type Map struct{ content tables }

// MarshalJSON escapes <, > and &, so that no name can end a script element that holds the map.
func (m *Map) MarshalJSON() ([]byte, error) {
	return json.Marshal(&m.content, json.Deterministic(true), jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
}

// Node returns the number by which the JSON knows a node, or -1.
func (m *Map) Node(name string) int { return m.content.Nodes.find(name) }

// Workload is Node for a workload, given as namespace/Kind/name.
func (m *Map) Workload(key string) int { return m.content.Workloads.find(key) }

// View is Node for a view that has a name.
func (m *Map) View(name string) int {
	return slices.IndexFunc(m.content.Views, func(v View) bool { return name != "" && v.Name == name })
}

// In the tables, a node or workload has one number in all views: its name's place in Nodes or Workloads.
type tables struct {
	Views     []View `json:"views"`
	Nodes     Names  `json:"nodes"`
	Workloads Names  `json:"workloads"` // as namespace/Kind/name
	Texts     Names  `json:"texts"`     // labels, taints and rules

	Machines Table[Machine]          `json:"machines"`
	Amounts  Table[engine.Resources] `json:"amounts"`
	Rosters  Table[Roster]           `json:"rosters"`
	Reaches  Table[Reach]            `json:"reaches"`
	Sets     Table[Set]              `json:"sets"`

	// Namespace, if set, narrows the workloads to its own and those of manifests.
	Namespace string `json:"namespace"`
}

// A View is the cluster at one moment.
type View struct {
	Name      string         `json:"name"`
	Nodes     []NodeView     `json:"nodes"`
	Workloads []WorkloadView `json:"workloads"`
}

// A NodeView is a place in each of Nodes, Machines and Amounts: what the node's pods request.
type NodeView [3]int

// A WorkloadView is a place in each of Workloads, Rosters and Reaches.
type WorkloadView [3]int

// A Machine is a node apart from its name and its pods. Annotations are left out: they can hold secrets.
type Machine struct {
	Zone        string `json:"zone"`
	Pool        string `json:"pool"`
	State       State  `json:"state,omitempty"`
	Allocatable int    `json:"allocatable"` // in Amounts
	Labels      []int  `json:"labels"`      // in Texts, without a hostname that repeats the name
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

func (a *tables) shows(wl *sim.Workload) bool {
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
