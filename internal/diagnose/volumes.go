package diagnose

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const kindClaim = "PersistentVolumeClaim"

// A volumeRule is anything about storage. Its Name is a claim's, but for a disk or a driver's limit.
type volumeRule struct{ *objection }

func (d *Diagnosis) newVolumeRule(step engine.Step) rule {
	switch step.Reason {
	case engine.TooManyVolumes:
		return &volumeRule{d.objectFor(step, crowded, "the limit on volumes of "+step.Name)}
	case engine.DiskTaken, engine.ClaimInUse:
		return &volumeRule{d.objectFor(step, crowded, "volume "+step.Name+" in use")}
	case engine.VolumeAffinityMismatch, engine.VolumeZoneMismatch:
		return &volumeRule{d.objectFor(step, tied, "the place of the volume of claim "+step.Name)}
	}
	return &volumeRule{d.objectFor(step, tied, "a volume for claim "+step.Name)}
}

func claimNameOf(pod *v1.Pod, vol *v1.Volume) string {
	if vol.Ephemeral != nil {
		return ephemeral.VolumeClaimName(pod, vol)
	}
	return orBlank(vol.PersistentVolumeClaim).ClaimName
}

func stored[T any](w *sim.World, namespace, kind, name string) *T {
	object, _ := any(w.Object(sim.Ref{Namespace: namespace, Kind: kind, Name: name})).(*T)
	return object
}

func (d *Diagnosis) claim(name string) *v1.PersistentVolumeClaim {
	return stored[v1.PersistentVolumeClaim](d.world, d.pod.Namespace, kindClaim, name)
}

func (d *Diagnosis) classOf(claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return stored[storagev1.StorageClass](d.world, "", "StorageClass", volume.GetPersistentVolumeClaimClass(claim))
}

// unusableClaim returns the rule for a claim that has the scheduler turn the pod down before it looks at any node, or nil.
func (d *Diagnosis) unusableClaim() rule {
	rejection := d.cluster.Rejection(d.pod.Pod)
	if rejection == "" {
		return nil
	}
	for i := range d.pod.Spec.Volumes {
		probe := *d.pod.Pod
		probe.Spec.Affinity, probe.Spec.Volumes = nil, probe.Spec.Volumes[i:i+1]
		if d.cluster.Rejection(&probe) == "" {
			continue
		}
		name := claimNameOf(&probe, &probe.Spec.Volumes[0])
		step := engine.Step{Cause: engine.Cause{Reason: engine.NoVolumeToBind, Name: name}, Nodes: d.all}
		switch claim := d.claim(name); {
		case claim == nil && probe.Spec.Volumes[0].Ephemeral == nil:
			return &missingClaimRule{d.object(step, tied, Key{Rule: "claim-missing", Name: name}, "claim "+name)}
		case claim != nil && claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil:
			return d.newVolumeRule(step)
		case claim != nil && claim.DeletionTimestamp == nil && claim.Status.Phase == v1.ClaimPending:
			return d.plainObstacle("volume-unbound", fmt.Sprintf("its claim %s names the volume %s, and is not bound to it: that is missing, taken or does not match", name, claim.Spec.VolumeName))
		}
		return d.plainObstacle("claim-unusable", "its claim cannot be used: "+d.cluster.Rejection(&probe))
	}
	return nil
}

// claimTemplate returns the place among its StatefulSet's templates of the one that a claim came from, or -1.
func (d *Diagnosis) claimTemplate(name string) int {
	set, ok := d.workload.Object.(*appsv1.StatefulSet)
	if !ok {
		return -1
	}
	return slices.IndexFunc(set.Spec.VolumeClaimTemplates, func(t v1.PersistentVolumeClaim) bool { return t.Name+"-"+d.pod.Name == name })
}

func (d *Diagnosis) volumeIndex(claim string) int {
	return slices.IndexFunc(d.written().Volumes, func(v v1.Volume) bool { return claimNameOf(d.pod.Pod, &v) == claim })
}

func (d *Diagnosis) claimField(name string) *field.Path {
	if i := d.claimTemplate(name); i >= 0 {
		return field.NewPath("spec", "volumeClaimTemplates").Index(i)
	}
	if i := d.volumeIndex(name); i >= 0 {
		return d.specField("volumes").Index(i)
	}
	return d.specField("volumes")
}

func (r *volumeRule) volume() *v1.PersistentVolume {
	return orBlank(stored[v1.PersistentVolume](r.world, "", "PersistentVolume", orBlank(r.claim(r.Name)).Spec.VolumeName))
}

// places are the requirements that a bound volume has of a node.
func (r *volumeRule) places() []v1.NodeSelectorRequirement {
	var places []v1.NodeSelectorRequirement
	pv := r.volume()
	for _, term := range orBlank(orBlank(pv.Spec.NodeAffinity).Required).NodeSelectorTerms {
		places = append(places, term.MatchExpressions...)
	}
	if r.Reason == engine.VolumeZoneMismatch {
		for _, key := range []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone, v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion} {
			if value, ok := pv.Labels[key]; ok {
				places = append(places, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: strings.Split(value, "__")})
			}
		}
	}
	return places
}

func (r *volumeRule) explain(refused engine.NodeSet) answer.Cause {
	path := r.claimField(r.Name)
	switch r.Reason {
	case engine.TooManyVolumes:
		return causef(path, "%s cannot attach another volume of the driver %s", r.where(refused), r.Name)
	case engine.DiskTaken, engine.ClaimInUse:
		holders := r.cluster.Opponents(r.pod.Pod, r.Cause)
		if r.Reason == engine.DiskTaken {
			return against(holders, causef(path, "its disk %s is in use on %s by %s", r.Name, r.where(refused), r.who(holders)))
		}
		return against(holders, causef(path, "its claim %s allows one pod in the whole cluster (ReadWriteOncePod), and is in use by %s", r.Name, r.who(holders)))
	case engine.VolumeMissing:
		return causef(path, "its claim %s is bound to the volume %s, which no longer exists", r.Name, orBlank(r.claim(r.Name)).Spec.VolumeName)
	case engine.NoStorageCapacity:
		claim := orBlank(r.claim(r.Name))
		return causef(path, "its claim %s asks for %s of class %s, and the driver reports less than that free on %s",
			r.Name, claim.Spec.Resources.Requests.Storage(), volume.GetPersistentVolumeClaimClass(claim), r.where(refused))
	case engine.NoVolumeToBind:
		return causef(path, "its claim %s %s", r.Name, r.whyUnbound(refused))
	}
	var places []string
	elsewhere := ""
	for _, place := range r.places() {
		places = append(places, words.Requirement(place))
		if domains := r.cluster.Domains(place.Key, refused); isZonal(place.Key) && len(domains) > 0 && elsewhere == "" {
			elsewhere = fmt.Sprintf(" (in %s)", words.Values(domains, "and"))
		}
	}
	text := fmt.Sprintf("its volume %s (claim %s) can be used only from a node with %s", r.volume().Name, r.Name, words.Series(places, "and", named))
	c := causef(path, "%s, which rules out %s%s", text, r.where(refused), elsewhere)
	if reach := r.all.AndNot(r.Nodes); reach.Len() == 0 {
		c = causef(path, "%s, and the cluster has no such node", text)
	} else if elsewhere == "" {
		c = causef(path, "%s, which leaves only %s", text, r.where(reach))
	}
	c.Parties = []string{"PersistentVolume " + r.volume().Name}
	return c
}

func (r *volumeRule) note() string {
	claim := r.claim(r.Name)
	if r.Reason != engine.NoVolumeToBind || claim == nil {
		return ""
	}
	// These are no fixes, since berth cannot know what storage there is to draw on.
	name, class := volume.GetPersistentVolumeClaimClass(claim), r.classOf(claim)
	suitable := fmt.Sprintf("a PersistentVolume of at least %s with the access modes %s", claim.Spec.Resources.Requests.Storage(), claim.Spec.AccessModes)
	all, _ := r.classNames()
	switch _, misspelt := nearmiss.Best(name, all); {
	case name == "" && claim.Spec.StorageClassName == nil:
		return fmt.Sprintf("to keep claim %s as it is, create a default StorageClass, or %s and no class", r.Name, suitable)
	case name == "":
		return fmt.Sprintf("to keep claim %s as it is, create %s and no class", r.Name, suitable)
	case class == nil && !misspelt:
		return fmt.Sprintf("to keep claim %s as it is, create the StorageClass %s, with your storage driver as its provisioner", r.Name, name)
	case class != nil && !provisions(class):
		return fmt.Sprintf("to keep claim %s as it is, create %s and storageClassName: %s", r.Name, suitable, name)
	}
	return ""
}

func provisions(class *storagev1.StorageClass) bool {
	return class.Provisioner != "" && class.Provisioner != volume.NotSupportedProvisioner
}

func (s *Survey) classNames() (all, provisioning []string) {
	for _, class := range s.storageClasses() {
		if all = append(all, class.Name); provisions(class) {
			provisioning = append(provisioning, class.Name)
		}
	}
	return all, provisioning
}

// spare returns the free volume that comes nearest to suiting a claim, or nil.
func (r *volumeRule) spare(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	var best *v1.PersistentVolume
	sameClass := func(pv *v1.PersistentVolume) bool {
		return volume.GetPersistentVolumeClass(pv) == volume.GetPersistentVolumeClaimClass(claim)
	}
	for _, pv := range r.freeVolumes() {
		if best == nil || sameClass(pv) && !sameClass(best) || sameClass(pv) == sameClass(best) && pv.Spec.Capacity.Storage().Cmp(*best.Spec.Capacity.Storage()) > 0 {
			best = pv
		}
	}
	return best
}

// whyUnbound ends a sentence about a claim that gets no volume.
func (r *volumeRule) whyUnbound(refused engine.NodeSet) string {
	claim := orBlank(r.claim(r.Name))
	name, class := volume.GetPersistentVolumeClaimClass(claim), r.classOf(claim)
	waits := class != nil && *orBlank(class.VolumeBindingMode) == storagev1.VolumeBindingWaitForFirstConsumer
	switch node := claim.Annotations[volume.AnnSelectedNode]; {
	case name == "":
		return "has no volume: it names no StorageClass, no default class applies, and " + r.spareText(claim, refused)
	case class == nil:
		all, _ := r.classNames()
		if meant, ok := nearmiss.Best(name, all); ok {
			return fmt.Sprintf("asks for the StorageClass %s, which does not exist; did you mean %s?", name, meant)
		} else if len(all) > 0 {
			return fmt.Sprintf("asks for the StorageClass %s, which does not exist; the cluster has only %s", name, words.Series(all, "and", named))
		}
		return fmt.Sprintf("asks for the StorageClass %s, and the cluster has no StorageClass at all", name)
	case !provisions(class):
		return fmt.Sprintf("has no volume: its class %s makes none by itself, and %s", name, r.spareText(claim, refused))
	case !waits:
		return fmt.Sprintf("is not bound: %s, the provisioner of class %s, has not made its volume; see the claim's events, and whether that driver runs", class.Provisioner, name)
	case node != "":
		return fmt.Sprintf("is already being provisioned for the node %s, which rules out %s", node, r.where(refused))
	}
	return fmt.Sprintf("is of class %s, whose allowedTopologies rule out %s", name, r.where(refused))
}

func (r *volumeRule) spareText(claim *v1.PersistentVolumeClaim, refused engine.NodeSet) string {
	pv, wanted := r.spare(claim), claim.Spec.Resources.Requests.Storage()
	switch {
	case pv == nil:
		return "no PersistentVolume is free"
	case volume.GetPersistentVolumeClass(pv) != volume.GetPersistentVolumeClaimClass(claim):
		return fmt.Sprintf("the free volume %s is of class %s", pv.Name, words.Value(volume.GetPersistentVolumeClass(pv)))
	case pv.Status.Phase == v1.VolumeReleased:
		return fmt.Sprintf("the volume %s is Released: it stays tied to its deleted claim until its claimRef is cleared", pv.Name)
	case pv.Spec.Capacity.Storage().Cmp(*wanted) < 0:
		return fmt.Sprintf("it asks for %s while the largest free volume, %s, has %s", wanted, pv.Name, pv.Spec.Capacity.Storage())
	case !volume.CheckAccessModes(claim, pv):
		return fmt.Sprintf("it asks for %s while the free volume %s offers %s", claim.Spec.AccessModes, pv.Name, pv.Spec.AccessModes)
	}
	return "no free volume suits it on " + r.where(refused)
}

// editClaim changes an unbound claim and whatever it is made from.
func (r *volumeRule) editClaim(apply func(*v1.PersistentVolumeClaimSpec)) []Edit {
	own := func(name string) Edit {
		return editOf(sim.Ref{Namespace: r.pod.Namespace, Kind: kindClaim, Name: name}, func(claim *v1.PersistentVolumeClaim) { apply(&claim.Spec) })
	}
	if i := r.volumeIndex(r.Name); i >= 0 && r.written().Volumes[i].Ephemeral != nil {
		return []Edit{r.editSpec(func(spec *v1.PodSpec) {
			apply(&orBlank(orBlank(at(spec.Volumes, i).Ephemeral).VolumeClaimTemplate).Spec)
		})}
	}
	i := r.claimTemplate(r.Name)
	if i < 0 {
		return []Edit{own(r.Name)}
	}
	edits := []Edit{editOf(r.workload.Ref, func(set *appsv1.StatefulSet) { apply(&at(set.Spec.VolumeClaimTemplates, i).Spec) })}
	for _, p := range r.workload.Pods() {
		if name := strings.TrimSuffix(r.Name, r.pod.Name) + p.Name; orBlank(r.claim(name)).Spec.VolumeName == "" {
			edits = append(edits, own(name))
		}
	}
	return edits
}

// remedies never touch a claim that has a volume, and so perhaps data.
func (r *volumeRule) remedies() []Remedy {
	claim := r.claim(r.Name)
	if r.Reason.Key() != engine.NoVolumeToBind.Key() || claim == nil || claim.Spec.VolumeName != "" {
		return nil
	}
	var remedies []Remedy
	offer := func(k Rank, cost, text string, apply func(*v1.PersistentVolumeClaimSpec)) {
		remedies = append(remedies, Remedy{Rank: k, Text: text, GivesUp: cost, Edits: r.editClaim(apply)})
	}
	name, class := volume.GetPersistentVolumeClaimClass(claim), r.classOf(claim)
	useClass := func(k Rank, cost, other string) {
		if other != name {
			offer(k, cost, fmt.Sprintf("have claim %s use the StorageClass %s", r.Name, words.Value(other)), func(spec *v1.PersistentVolumeClaimSpec) { spec.StorageClassName = &other })
		}
	}
	all, provisioning := r.classNames()
	if meant, ok := nearmiss.Best(name, all); ok && class == nil {
		useClass(slip, "", meant)
	}
	if pv := r.spare(claim); pv != nil && (class == nil || !provisions(class)) {
		useClass(policy, "", volume.GetPersistentVolumeClass(pv))
		if has := *pv.Spec.Capacity.Storage(); has.Cmp(*claim.Spec.Resources.Requests.Storage()) < 0 {
			offer(displace, "the volume is smaller than it asked for", fmt.Sprintf("have claim %s ask for %s, the size of the free volume %s", r.Name, &has, pv.Name),
				func(spec *v1.PersistentVolumeClaimSpec) {
					spec.Resources.Requests = v1.ResourceList{v1.ResourceStorage: has}
				})
		}
		if !volume.CheckAccessModes(claim, pv) {
			offer(displace, "pods on several nodes may be unable to share it", fmt.Sprintf("have claim %s ask for %s, as the free volume %s offers", r.Name, pv.Spec.AccessModes, pv.Name),
				func(spec *v1.PersistentVolumeClaimSpec) { spec.AccessModes = pv.Spec.AccessModes })
		}
	}
	k := soften
	if class == nil {
		k = policy
	}
	for _, other := range provisioning[:min(len(provisioning), 2)] {
		useClass(k, "that class may differ in speed, cost and durability", other)
	}
	return remedies
}

// A missingClaimRule is a claim that the pod names and that does not exist.
type missingClaimRule struct{ *objection }

// similar returns a claim of nearly this name, and the namespaces that have one of just this name.
func (r *missingClaimRule) similar() (meant string, namespaces []string) {
	meant, _ = r.indexOfClaims(r.pod.Namespace).Best(r.Name)
	return meant, r.claims().namespacesOf[r.Name]
}

func (r *missingClaimRule) explain(engine.NodeSet) answer.Cause {
	c := causef(r.claimField(r.Name), "it mounts the claim %s, which does not exist in namespace %s", r.Name, r.pod.Namespace)
	if meant, namespaces := r.similar(); meant != "" {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
	} else if len(namespaces) > 0 {
		c.Text += fmt.Sprintf("; there is one in %s, but a pod can use only its own namespace's", words.Series(namespaces, "and", named))
	}
	return c
}

func (r *missingClaimRule) note() string {
	_, provisioning := r.classNames()
	if meant, _ := r.similar(); meant != "" || len(provisioning) > 0 {
		return ""
	}
	return fmt.Sprintf("create the PersistentVolumeClaim %s in namespace %s; no StorageClass here makes volumes, so it also needs one that does, or a free PersistentVolume", r.Name, r.pod.Namespace)
}

func (r *missingClaimRule) remedies() []Remedy {
	var remedies []Remedy
	if meant, _ := r.similar(); meant != "" {
		i := r.volumeIndex(r.Name)
		remedies = append(remedies, propose(slip, r.editSpec(func(spec *v1.PodSpec) { orBlank(at(spec.Volumes, i).PersistentVolumeClaim).ClaimName = meant }),
			"change the claim's name from %s to %s", r.Name, meant))
	}
	claim := &v1.PersistentVolumeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kindClaim}, ObjectMeta: metav1.ObjectMeta{Namespace: r.pod.Namespace, Name: r.Name},
	}
	claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	claim.Spec.Resources.Requests = v1.ResourceList{v1.ResourceStorage: *words.Quantity(v1.ResourceStorage, 1<<30)}
	const cost = "the volume starts empty, and its size of 1Gi is a guess"
	remedies = append(remedies, Remedy{Rank: capacity, Text: "create the claim " + r.Name, GivesUp: cost, Creates: []runtime.Object{claim}})
	for _, class := range r.storageClasses() {
		if provisions(class) {
			classed := claim.DeepCopy()
			classed.Spec.StorageClassName = &class.Name
			return append(remedies, Remedy{Rank: capacity, Text: fmt.Sprintf("create the claim %s, of class %s", r.Name, class.Name), GivesUp: cost, Creates: []runtime.Object{classed}})
		}
	}
	return remedies
}
