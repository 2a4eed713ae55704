package admission_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestAgainstServer holds each stage to the real API server. BERTH_ADMISSION_CASES
// sets how many random objects each stage gets.
func TestAgainstServer(t *testing.T) {
	s := server{Cluster: kubetest.New(t, "--enable-admission-plugins=ExtendedResourceToleration"), cases: 600}
	if text := os.Getenv("BERTH_ADMISSION_CASES"); text != "" {
		var err error
		s.cases, err = strconv.Atoi(text)
		kubetest.Must(t, err)
	}
	s.release = s.Release(t)
	t.Run("defaults", s.testDefaults)
	t.Run("validation", s.testValidation)
	t.Run("random templates", s.testRandomTemplates)
	t.Run("apply", s.testApply)
	t.Run("admission", s.testAdmission)
}

type server struct {
	*kubetest.Cluster
	cases   int
	release release.Release
}

func resourcePath(obj runtime.Object) string {
	kind := obj.GetObjectKind().GroupVersionKind()
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	path := "/apis/" + kind.GroupVersion().String()
	if kind.Group == "" {
		path = "/api/v1"
	}
	if !slices.Contains([]string{"Node", "Namespace", "PersistentVolume", "PriorityClass", "StorageClass", "RuntimeClass"}, kind.Kind) {
		namespace := obj.(metav1.Object).GetNamespace()
		if namespace == "" {
			namespace = metav1.NamespaceDefault
		}
		path += "/namespaces/" + namespace
	}
	return path + "/" + resource.Resource
}

func emptyLike(obj runtime.Object) runtime.Object {
	return reflect.New(reflect.TypeOf(obj).Elem()).Interface().(runtime.Object)
}

// dryRun returns what the server would store.
func (s server) dryRun(t *testing.T, obj runtime.Object) (runtime.Object, error) {
	stored := emptyLike(obj)
	return stored, s.Client.CoreV1().RESTClient().Post().AbsPath(resourcePath(obj)).Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(toJSON(t, obj)).Do(t.Context()).Into(stored)
}

func (s server) get(t *testing.T, obj runtime.Object) runtime.Object {
	stored := emptyLike(obj)
	kubetest.Must(t, s.Client.CoreV1().RESTClient().Get().AbsPath(resourcePath(obj), obj.(metav1.Object).GetName()).Do(t.Context()).Into(stored))
	return stored
}

func toJSON(t testing.TB, obj runtime.Object) []byte {
	data, err := json.Marshal(obj)
	kubetest.Must(t, err)
	return data
}

func specDiff(want, got runtime.Object) string {
	spec := func(obj runtime.Object) any { return reflect.ValueOf(obj).Elem().FieldByName("Spec").Interface() }
	return cmp.Diff(spec(want), spec(got), cmpopts.EquateEmpty())
}

func defaulted(obj runtime.Object) runtime.Object {
	obj = obj.DeepCopyObject()
	admission.Default(obj)
	return obj
}

func (s server) testDefaults(t *testing.T) {
	objects := flatten(t, fixture.Read(t, "testdata/defaults.yaml"))
	for _, obj := range objects {
		want, err := s.dryRun(t, obj)
		kubetest.Must(t, err)
		got := defaulted(obj)
		if diff := specDiff(want, got); diff != "" {
			t.Errorf("%T %s (-server +berth):\n%s", obj, obj.(metav1.Object).GetName(), diff)
		}
		if errs := admission.Validate(got); len(errs) > 0 {
			t.Errorf("%T %s is refused: %v", obj, obj.(metav1.Object).GetName(), errs)
		}
	}
}

// agree fails unless berth and the server both accept or both refuse an object.
func (s server) agree(t *testing.T, obj runtime.Object) (accepted bool) {
	t.Helper()
	_, refusal := s.dryRun(t, obj)
	errs := admission.Validate(defaulted(obj))
	if len(errs) > 0 && s.release.Minor < release.Default.Minor {
		return false // older servers store some templates whose pods could never run
	}
	if errs := append(errs, admission.ValidateFor(s.release, obj)...); (refusal == nil) != (len(errs) == 0) {
		t.Errorf("%s\nserver: %v\nberth:  %v", toJSON(t, obj), refusal, errs)
	}
	return refusal == nil
}

func (s server) testValidation(t *testing.T) {
	for spec := range datedSpecs {
		s.agree(t, parse(t, deployment("", spec+", "+oneContainer)))
	}
	for _, fault := range faults {
		if obj := fault.object(t); s.agree(t, obj) != (fault.field == "") {
			t.Errorf("the server disagrees with the table on %s", toJSON(t, obj))
		}
	}
}

func (s server) testRandomTemplates(t *testing.T) {
	accepted := 0
	for seed := range s.cases {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), sloppy: true}
		if s.agree(t, parse(t, deployment("", g.podSpec()))) {
			accepted++
		}
	}
	if accepted < s.cases/5 || accepted > s.cases*4/5 {
		t.Errorf("%d of %d templates were accepted: too lopsided to test both ways", accepted, s.cases)
	}
}

func (s server) testAdmission(t *testing.T) {
	objects := flatten(t, fixture.Parse(t, admissionCluster))
	kubetest.Must(t, s.Load(t.Context(), objects...))
	chain := newChain(objects...)
	chain.ServerVersion = "v1.34.3-eks-0" // for the plugin enabled above
	s.compareAdmission(t, chain, generator.pod,
		"admitted", "exceeded quota", "failed quota", "minimum", "maximum", "ratio", "no PriorityClass", "RuntimeClass", "conflict", "is invalid")
}

// compareAdmission sends random pods to both, and fails too unless some pod meets each of the outcomes wanted.
func (s server) compareAdmission(t *testing.T, chain *admission.Chain, write func(generator) string, wanted ...string) {
	chain.Release = s.Release(t)
	compare := func(pod *v1.Pod) (outcome string, err error) {
		want, refusal := s.dryRun(t, pod)
		defer chain.Checkpoint()()
		got, objection := chain.Admit(pod)
		if objection == nil {
			objection = chain.Charge(got)
		}
		if refusal == nil && objection == nil {
			if diff := specDiff(want, got); diff != "" {
				err = fmt.Errorf("%s (-server +berth):\n%s", toJSON(t, pod), diff)
			}
			return "admitted", err
		}
		// The server lists several faults in no fixed order.
		words := func(err error) []string {
			return slices.Sorted(strings.FieldsFuncSeq(fmt.Sprint(err), func(r rune) bool { return strings.ContainsRune(" ,[]", r) }))
		}
		if !slices.Equal(words(refusal), words(objection)) {
			err = fmt.Errorf("%s\nserver: %w\nberth:  %w", toJSON(t, pod), refusal, objection)
		}
		return fmt.Sprint(refusal), err
	}

	var outcomes []string
	for seed := range s.cases {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
		pod := parse(t, write(g)).(*v1.Pod)
		if !chain.Release.Has(release.PodResourcesField) {
			pod.Spec.Resources = nil
		}
		outcome, err := compare(pod)
		if err != nil { // the server's plugins read caches, which may lag behind Load
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			kubetest.Must(t, kubetest.Eventually(ctx, func(context.Context) (err error) {
				outcome, err = compare(pod)
				return err
			}))
			cancel()
		}
		outcomes = append(outcomes, outcome)
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(outcomes, func(outcome string) bool { return strings.Contains(outcome, want) }) {
			t.Errorf("no pod met %q", want)
		}
	}
}

// testApply runs the real kubectl twice, with another writer in between.
func (s server) testApply(t *testing.T) {
	apply := func(t *testing.T, manifest []byte) error {
		path := filepath.Join(t.TempDir(), "manifest.json")
		kubetest.Must(t, os.WriteFile(path, manifest, 0o600))
		_, err := s.Kubectl(t.Context(), "apply", "--validate=false", "-f", path)
		return err
	}
	for i, update := range updates {
		t.Run(update.name, func(t *testing.T) {
			rename := strings.NewReplacer("name: subject", fmt.Sprintf("name: subject-%d", i))
			before, after := rename.Replace(update.before), rename.Replace(update.after)
			kubetest.Must(t, apply(t, manifestJSON(t, before)))
			obj := parse(t, before)
			if update.patch != "" {
				kubetest.Must(t, s.Client.CoreV1().RESTClient().Patch(types.StrategicMergePatchType).
					AbsPath(resourcePath(obj), obj.(metav1.Object).GetName()).Body(manifestJSON(t, update.patch)).Do(t.Context()).Error())
			}
			live := s.get(t, obj)
			merged, err := delivery.Merge(live, manifestJSON(t, after), false)
			kubetest.Must(t, err)
			errs := admission.ValidateUpdate(merged, live)
			refusal := apply(t, manifestJSON(t, after))
			if (refusal != nil) != update.refused || (len(errs) > 0) != update.refused {
				t.Fatalf("refused = %v, but\nserver: %v\nberth:  %v", update.refused, refusal, errs)
			}
			if _, isPod := obj.(*v1.Pod); update.refused || isPod {
				return
			}
			if diff := specDiff(s.get(t, obj), merged); diff != "" {
				t.Errorf("-server +berth:\n%s", diff)
			}
			was, _ := admission.Template(live)
			is, _ := admission.Template(merged)
			if changed := !equality.Semantic.DeepEqual(was, is); changed != update.rollsOut {
				t.Errorf("template changed = %v, want %v", changed, update.rollsOut)
			}
		})
	}
}

// The newest binaries that can be had hold the copying of topology labels behind a gate.
func TestTopologyLabelsAgainstServer(t *testing.T) {
	s := server{Cluster: kubetest.New(t, "--feature-gates=PodTopologyLabelsAdmission=true")}
	chain := admission.NewChain()
	chain.Release = chain.Release.With(release.PodTopologyLabelsAdmission)
	for name, on := range map[string]map[string]string{
		"zoned": {v1.LabelTopologyZone: "a", v1.LabelTopologyRegion: "r", "other": "label"},
		"bare":  nil,
	} {
		node, pod := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: on}}, podIn(t, "default", name, "nodeName: "+name+", "+oneContainer)
		pod.Labels = map[string]string{v1.LabelTopologyZone: "x"}
		kubetest.Must(t, s.Load(t.Context(), node))
		ours := map[string]string(labels.Merge(pod.Labels, chain.TopologyLabels(node)))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // the plugin reads a cache of nodes
		kubetest.Must(t, kubetest.Eventually(ctx, func(context.Context) error {
			stored, err := s.dryRun(t, pod)
			if diff := cmp.Diff(stored.(*v1.Pod).Labels, ours); err == nil && diff != "" {
				return fmt.Errorf("on %s (-server +berth):\n%s", name, diff)
			}
			return err
		}))
		cancel()
	}
}
