package admission_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func TestResourceClaimsAgainstServer(t *testing.T) {
	s := server{Cluster: kubetest.New(t)}
	if s.release = s.Release(t); !s.release.Has(release.DynamicResourceAllocation) {
		t.Skip(s.release, "has no resource claims")
	}
	for devices, sound := range map[string]bool{
		"requests: [{name: a, exactly: {deviceClassName: c}}]":                                                                       true,
		"requests: [{name: a, firstAvailable: [{name: b, deviceClassName: c, allocationMode: All}, {name: c, deviceClassName: c}]}]": true,
		"requests: [{name: a}]":                                                                                        false,
		"requests: [{name: a, exactly: {}}]":                                                                           false,
		"requests: [{name: A, exactly: {deviceClassName: c}}]":                                                         false,
		"requests: [{name: a, exactly: {deviceClassName: c, count: -1}}]":                                              false,
		"requests: [{name: a, exactly: {deviceClassName: c, allocationMode: All, count: 2}}]":                          false,
		"requests: [{name: a, exactly: {deviceClassName: c, selectors: [{}]}}]":                                        false,
		"requests: [{name: a, exactly: {deviceClassName: c}}, {name: a, exactly: {deviceClassName: c}}]":               false,
		"requests: [{name: a, exactly: {deviceClassName: c}}], constraints: [{matchAttribute: numa}]":                  false,
		"requests: [{name: a, exactly: {deviceClassName: c}}], constraints: [{matchAttribute: a.io/n, requests: [b]}]": false,
	} {
		claim := parse(t, object("resource.k8s.io/v1", "ResourceClaim", "spec: {devices: {"+devices+"}}"))
		if s.agree(t, claim) != sound {
			t.Errorf("the server disagrees with the table on %s", devices)
		} else if stored, err := s.dryRun(t, claim); err == nil && specDiff(stored, defaulted(claim)) != "" {
			t.Errorf("%s (-server +berth):\n%s", devices, specDiff(stored, defaulted(claim)))
		}
	}

	// Each claim meets a quota that is spent, whose refusal says how much the claim counts for.
	hard := v1.ResourceList{"count/resourceclaims.resource.k8s.io": resource.MustParse("0")}
	g := devicetest.Generator{Rand: rand.New(rand.NewPCG(1, 1)), Features: devices.Features{PrioritizedList: true}}
	for _, class := range g.Classes() {
		hard[v1.ResourceName(class.Name+v1.ResourceClaimsPerClass)] = resource.MustParse("0")
	}
	quota := &v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "spent"}, Spec: v1.ResourceQuotaSpec{Hard: hard}, Status: v1.ResourceQuotaStatus{Hard: hard, Used: hard}}
	kubetest.Must(t, s.Load(t.Context(), quota))
	chain := newChain(quota)
	for i := range 60 {
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("c", i)}, Spec: g.ClaimSpec()}
		var want error
		kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
			_, want = s.Client.ResourceV1().ResourceClaims("default").Create(ctx, claim, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			if want == nil {
				return errors.New("the server has yet to hear of the quota")
			}
			return nil
		}))
		if got := chain.Charge(claim); got == nil || got.Error() != want.Error() {
			t.Errorf("server: %v\nberth:  %v", want, got)
		}
	}
}
