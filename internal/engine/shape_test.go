package engine_test

import (
	"fmt"
	"runtime"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	compact "github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestReplicasCostLittleMemory(t *testing.T) {
	const nodes, shapes, pods, limit = 5000, 3000, 150_000, 18 << 20
	c, likes, ids := engine.New(nil), make([]*v1.Pod, shapes), make([]compact.Identity, pods)
	for i := range nodes {
		c.Apply(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)}})
	}
	model := fixture.Parse(t, fixture.App{Kind: "Pod", Name: "web"}.String())[0].(*v1.Pod)
	for i := range likes {
		likes[i] = model.DeepCopy()
		likes[i].Namespace, likes[i].Labels = fmt.Sprint("team-", i%70), map[string]string{"app": fmt.Sprint(i)}
		c.Apply(&v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: likes[i].Namespace, Name: fmt.Sprint(i)}, Spec: v1.ServiceSpec{Selector: likes[i].Labels}})
	}
	for i := range ids {
		ids[i] = compact.Identity{Name: fmt.Sprint("p", i), NodeName: fmt.Sprint("n", i%nodes)}
	}
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := live()
	for i := range ids {
		c.Bind(likes[i%shapes], &ids[i])
	}
	cost := live() - before
	if t.Logf("%d bytes", cost); cost > limit {
		t.Errorf("%d pods cost %d bytes, want at most %d", pods, cost, limit)
	}
	if on := c.PodsOn("n0"); len(on) != pods/nodes || on[0].Identity != &ids[0] || on[0].Pod != likes[0] {
		t.Errorf("n0 has %d pods, want %d, the first with the identity and shape that it was given", len(on), pods/nodes)
	}
}
