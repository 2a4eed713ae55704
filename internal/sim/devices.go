package sim

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
)

// The engine keeps who holds which device: a pod that the simulation places holds its
// allocations as part of its reservation, and claims from templates are made only there.

var deviceResources = []*api.Resource{api.DeviceClasses, api.ResourceSlices, api.ResourceClaims}

// deviceDoubt says why berth cannot tell whether a pod gets its devices, or returns "".
func (w *World) deviceDoubt(pod *v1.Pod) string {
	if len(pod.Spec.ResourceClaims) == 0 {
		return ""
	}
	makesClaims := len(pod.Status.ResourceClaimStatuses) == 0 &&
		slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return c.ResourceClaimTemplateName != nil })
	for _, resource := range append(slices.Clip(deviceResources), api.ResourceClaimTemplates) {
		if gap, unlisted := w.gaps.unlisted[resource]; unlisted && (makesClaims || slices.Contains(deviceResources, resource)) {
			return gap.Text
		}
	}
	if w.gaps.devicesUnseen {
		return "pods run with resource claims that the snapshot lacks, so which devices are free is unknown"
	}
	return ""
}

// needDevices notes what the filter of devices reads about a pod that deviceDoubt lets through.
func (w *World) needDevices(wl *Workload, pod *v1.Pod) {
	backed := w.Release().Has(release.DRAExtendedResource) && engine.RequestsExtended(&pod.Spec)
	if backed {
		w.Need(wl, deviceResources...)
	}
	if w.Release().Has(release.DRADeviceTaintRules) && (backed || len(pod.Spec.ResourceClaims) > 0) {
		w.Need(wl, api.DeviceTaintRules)
	}
}

// allocateRunning finds devices for the running pods whose allocations the snapshot lacks, as one written by hand does.
func (w *World) allocateRunning(pods []*Pod) {
	hasClaims := len(pods) == 0 || len(List[*resourcev1.ResourceClaim](w)) > 0
	slices.SortFunc(pods, ComparePods)
	for _, p := range pods {
		claims := w.engine.Allocate(p.Whole(), p.Node)
		w.gaps.devicesUnseen = w.gaps.devicesUnseen || len(claims) == 0 && !hasClaims
		w.engine.Devices().Commit(slices.DeleteFunc(claims, func(c devices.Claim) bool {
			return c.Object != nil && slices.ContainsFunc(c.Object.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.Name == p.Name })
		}), p.Name, p.UID())
	}
}

// admitClaim charges a new claim to its quotas, and gives one that is applied again the status that it has by now.
func (w *World) admitClaim(claim *resourcev1.ResourceClaim) error {
	claim.Status = resourcev1.ResourceClaimStatus{}
	if now := w.engine.Devices().Claim(claim.Namespace, claim.Name); now != nil {
		claim.Status = now.Status
		return nil
	}
	return w.chain.Charge(claim)
}

// ownClaims stands in, for quotas, for the claims that a pod has or will get from its templates.
func (w *World) ownClaims(p *Pod) (claims []*resourcev1.ResourceClaim) {
	for _, entry := range p.Spec.ResourceClaims {
		if entry.ResourceClaimTemplateName == nil {
			continue
		}
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name + "-" + entry.Name}}
		for _, made := range p.Pod.Status.ResourceClaimStatuses {
			if made.Name == entry.Name {
				claim.Name = ptr.Deref(made.ResourceClaimName, claim.Name)
			}
		}
		if t := get[resourcev1.ResourceClaimTemplate](w, Ref{p.Namespace, api.ResourceClaimTemplates.Kind, *entry.ResourceClaimTemplateName}); t != nil {
			claim.Spec = t.Spec.Spec
		}
		claims = append(claims, claim)
	}
	return claims
}

// charge counts a new pod and its own claims against the quotas, or none of them. The real pod
// would be created and wait for a claim that is refused, which comes to the same but for the word.
func (w *World) charge(p *Pod) (err error) {
	for _, claim := range w.ownClaims(p) {
		if err == nil {
			err = w.chain.Charge(claim)
		}
	}
	if err == nil {
		err = w.chain.ChargeAs(p.Pod, p.Name)
	}
	if err != nil {
		w.refundClaims(p)
	}
	return err
}

func (w *World) refundClaims(p *Pod) {
	for _, claim := range w.ownClaims(p) {
		w.chain.Refund(claim)
	}
}

// deallocate takes back the devices of an idle claim, as the scheduler does for a pod that they keep from a node.
func (w *World) deallocate(claim *resourcev1.ResourceClaim) {
	freed := *claim
	freed.Status = resourcev1.ResourceClaimStatus{}
	w.engine.Apply(&freed)
	w.agenda.news.devices = true
}

// holdClaims gives a pod that names its node, and so skips the scheduler, a share in its claims.
func (w *World) holdClaims(pod *v1.Pod) {
	if claims := w.engine.Allocate(pod, pod.Spec.NodeName); len(claims) > 0 {
		w.engine.Devices().Commit(claims, pod.Name, pod.UID)
	}
}

// unallocatedClaim says why a pod that names its node would never start for want of devices, or returns "".
func (w *World) unallocatedClaim(pod *v1.Pod) string {
	if len(pod.Spec.ResourceClaims) == 0 || w.deviceDoubt(pod) != "" {
		return ""
	}
	claims, rejection := w.engine.Claims(pod, w.engine.NodesNamed(pod.Spec.NodeName))
	if rejection != nil {
		return rejection.Text()
	}
	if i := slices.IndexFunc(claims, func(c devices.Claim) bool { return c.Allocation == nil && c.Entry >= 0 }); i >= 0 {
		return fmt.Sprintf("only a scheduler allocates devices, and its claim %s has none", pod.Spec.ResourceClaims[claims[i].Entry].Name)
	}
	return ""
}

func (w *World) addSlices(published []*resourcev1.ResourceSlice) {
	for _, slice := range published {
		w.write(RefOf(slice), slice)
	}
}

// Usage is the engine's, with a node's own devices among its resources, by driver.
func (w *World) Usage(node string) (requested, allocatable engine.Resources) {
	if requested, allocatable = w.engine.Usage(node); allocatable != nil && w.engine.HasDevices() {
		for _, stock := range w.engine.Devices().Stocks(node) {
			name := autoscale.DevicesOf(stock.Driver)
			requested[name], allocatable[name] = int64(stock.Held), int64(stock.Total)
		}
	}
	return requested, allocatable
}
