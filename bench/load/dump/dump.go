// Package dump makes up what "kubectl get -A -o json" or "-o yaml" prints for a
// large cluster: four node pools, and services of twenty pods with mixed rules.
package dump

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// Options describe a dump.
type Options struct {
	Nodes, Pods int
	// Full adds what a real server returns: managedFields, environment, probes,
	// statuses, node images, and a Deployment and ReplicaSet for each service.
	Full bool
	YAML bool
}

const (
	podsPerService = 20
	namespaces     = 50
)

var pools = [...]string{"general", "memory", "compute", "spot"}

// Write writes the dump, as one List.
func Write(w io.Writer, o Options) error {
	l := &list{out: bufio.NewWriterSize(w, 1<<20), Options: o, forms: map[string][]string{}}
	l.out.WriteString(l.pick("apiVersion: v1\nitems:\n", "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n"))
	for i := range namespaces {
		l.add("namespace", namespace, "NAMESPACE", fmt.Sprintf("team-%02d", i))
	}
	for i := range o.Nodes {
		l.add("node", func() object { return node(o.Full) }, "NODE", nodeName(i), "POOL", pools[i%len(pools)], "ZONE", "zone-"+string(rune('a'+i%3)))
	}
	for i := range o.Pods {
		s := i / podsPerService
		rules := s % 4
		values := []string{
			"APP", fmt.Sprintf("service-%04d", s), "NAMESPACE", fmt.Sprintf("team-%02d", s%namespaces), "POOL", pools[s%len(pools)],
			"HASH", "h" + noise(s)[:9], "OWNER", uid(-s - 1), "CPU", strconv.Itoa(50+s%8*50) + "m", "MEMORY", strconv.Itoa(100+s%7*100) + "Mi",
			"SUFFIX", "p" + noise(i)[:7], "NODE", nodeName((i%podsPerService*len(pools) + s*81) % o.Nodes),
		}
		if o.Full && i%podsPerService == 0 {
			for _, kind := range []string{"Deployment", "ReplicaSet"} {
				l.add(kind+strconv.Itoa(rules), func() object { return workload(kind, rules) }, values...)
			}
		}
		l.add("pod"+strconv.Itoa(rules), func() object { return pod(rules, o.Full) }, values...)
	}
	l.out.WriteString(l.pick("kind: List\nmetadata:\n  resourceVersion: \"\"\n",
		"\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n"))
	return l.out.Flush()
}

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

func noise(seed int) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(seed)))
	return hex.EncodeToString(sum[:])
}

func uid(seed int) string {
	n := noise(seed)
	return n[:8] + "-" + n[8:12] + "-4" + n[13:16] + "-a" + n[17:20] + "-" + n[20:32]
}

// A list renders each sort of object once, as a form with blanks such as =NODE=,
// and fills that in for every item: marshalling gigabytes would take minutes.
type list struct {
	Options
	out   *bufio.Writer
	forms map[string][]string // text and the names of blanks, in turn
	items int
}

func (l *list) pick(inYAML, inJSON string) string {
	if l.YAML {
		return inYAML
	}
	return inJSON
}

func (l *list) add(sort string, build func() object, blanks ...string) {
	if l.forms[sort] == nil {
		l.forms[sort] = strings.Split(l.render(build()), "=")
	}
	if l.items++; l.items > 1 {
		l.out.WriteString(l.pick("", ",\n"))
	}
	values := map[string]string{
		"UID": uid(l.items), "ID": noise(l.items), "SERIAL": strconv.Itoa(l.items),
		"IP":   fmt.Sprintf("10.%d.%d.%d", l.items>>16, l.items>>8&255, l.items&255),
		"TIME": fmt.Sprintf("2026-03-%02dT%02d:%02d:%02dZ", 1+l.items%28, l.items%24, l.items%59, l.items%53),
	}
	for i := 0; i < len(blanks); i += 2 {
		values[blanks[i]] = blanks[i+1]
	}
	for i, part := range l.forms[sort] {
		if i%2 == 1 {
			part = values[part]
		}
		l.out.WriteString(part)
	}
}

func (l *list) render(o object) string {
	if l.YAML {
		text, _ := yaml.Marshal([]object{o}) // maps of strings and numbers cannot fail
		return strings.NewReplacer("=TIME=", `"=TIME="`, "=SERIAL=", `"=SERIAL="`).Replace(string(text))
	}
	const indent = "        "
	text, _ := json.MarshalIndent(o, indent, "    ")
	return indent + string(text)
}
