package lint

import (
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// Clauses are called impossible exactly when the engine matches none of a set of nodes that has every kind of labelling.
func TestConflictAgreesWithTheEngine(t *testing.T) {
	written := []string{"1", "2", "4", "x", ""}
	states := append([]string{"absent", "0", "3", "5", "y"}, written...)
	everyNode := engine.New(nil)
	for i, a := range states {
		for j, b := range states {
			labels := map[string]string{}
			for key, value := range map[string]string{"a": a, "b": b} {
				if value != "absent" {
					labels[key] = value
				}
			}
			everyNode.Apply(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("n%d-%d", i, j), Labels: labels}})
		}
	}
	random, impossible := rand.New(rand.NewPCG(1, 2)), 0
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	const trials = 3000
	for range trials {
		var cs clauses
		for range 1 + random.IntN(4) {
			c := in(pick("a", "a", "b"), pick(written...), pick(written...))
			switch c.Operator = v1.NodeSelectorOperator(pick("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")); c.Operator {
			case v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist:
				c.Values = nil
			case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
				c.Values = c.Values[:1]
			}
			cs = append(cs, c)
		}
		matched := everyNode.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{cs.term()}}).Len() > 0
		if cs.possible() != matched {
			t.Fatalf("%s: possible is %v, but the engine says %v", cs, cs.possible(), matched)
		}
		if !matched {
			impossible++
		}
	}
	if impossible < trials/10 || impossible > trials*9/10 {
		t.Errorf("%d of %d were impossible, which tests little", impossible, trials)
	}
}
