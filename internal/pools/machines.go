package pools

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
)

// A machine is an instance type that Karpenter might launch. berth has no
// cloud's catalogue: it copies a node of that type if the cluster has one, and
// otherwise estimates from how AWS and Azure name their types.
type machine struct {
	name, family, category, generation string // "" where the rules leave it open
	cpus, gibPerCPU, gpus              int64
	model                              *v1.Node
}

// A trait is a property of a machine that clouds publish as a label.
type trait string

const (
	traitName       trait = "name"
	traitFamily     trait = "family"
	traitCategory   trait = "category"
	traitGeneration trait = "generation"
	traitSize       trait = "size"
	traitCPU        trait = "cpu"
	traitMemory     trait = "memory"
	traitGPUCount   trait = "gpu-count"
	traitGPUPresent trait = "gpu-present"
)

// traitOf returns the trait that a label publishes, or "".
func traitOf(key string) trait {
	switch key {
	case v1.LabelInstanceTypeStable:
		return traitName
	case gpuPresent:
		return traitGPUPresent
	case "karpenter.azure.com/sku-family":
		return traitCategory
	}
	for _, prefix := range [...]string{"karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-", "karpenter.azure.com/sku-"} {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			return trait(name)
		}
	}
	return ""
}

// cpuCounts are the usual sizes of a family.
var cpuCounts = []int64{2, 4, 8, 16, 32, 48, 64, 96, 128, 192}

// gibPerCPU is by category, in lower case for AWS and upper case for Azure.
var gibPerCPU = map[string]int64{"c": 2, "m": 4, "t": 4, "a": 2, "g": 4, "p": 12, "x": 16, "D": 4, "B": 4, "F": 2, "M": 28}

const otherGiBPerCPU = 8

// machines lists what the rules may allow, smallest first.
func (np *nodePool) machines(joint rules) []machine {
	listed := map[trait][]string{}
	for _, key := range slices.Sorted(maps.Keys(joint)) {
		listed[traitOf(key)] = firstFilled(listed[traitOf(key)], joint.listed(key))
	}
	var kinds []machine
	switch {
	case listed[traitName] != nil:
		for _, name := range listed[traitName] {
			kinds = append(kinds, ofType(name))
		}
	case listed[traitFamily] != nil:
		for _, family := range listed[traitFamily] {
			kinds = append(kinds, ofFamily(family))
		}
	default:
		for _, category := range firstFilled(listed[traitCategory], []string{"c", "m", "r", "g", "p"}) {
			kinds = append(kinds, machine{category: category})
		}
	}
	sizes := slices.Clone(cpuCounts)
	for _, text := range listed[traitCPU] {
		sizes = append(sizes, number(text))
	}
	for _, text := range listed[traitSize] {
		sizes = append(sizes, cpusOfSize(text))
	}
	slices.Sort(sizes)
	sizes = slices.DeleteFunc(slices.Compact(sizes), func(cpus int64) bool { return cpus == 0 })

	var machines []machine
	for _, m := range kinds {
		m.model = np.seen.machines[m.name]
		m.gibPerCPU = cmp.Or(gibPerCPU[m.category], otherGiBPerCPU)
		own := sizes
		if m.model != nil {
			own = []int64{capacity(m.model, v1.ResourceCPU) / 1000}
		} else if m.cpus > 0 {
			own = []int64{m.cpus}
		}
		for _, m.cpus = range own {
			m.gpus = m.countGPUs(np)
			machines = append(machines, m)
		}
	}
	slices.SortStableFunc(machines, func(a, b machine) int {
		return cmp.Or(cmp.Compare(a.gpus, b.gpus), cmp.Compare(a.cpus, b.cpus), cmp.Compare(a.gibPerCPU, b.gibPerCPU))
	})
	return machines
}

// ofType reads a name such as m7i.2xlarge or Standard_D8s_v5.
func ofType(name string) machine {
	var m machine
	if family, size, ok := strings.Cut(name, "."); ok {
		m = ofFamily(family)
		m.cpus = cpusOfSize(size)
	} else if sku, ok := strings.CutPrefix(name, "Standard_"); ok && sku != "" {
		_, digits := lettersAndDigits(sku)
		m.category, m.cpus = sku[:1], number(digits)
	}
	m.name = name
	return m
}

func ofFamily(family string) machine {
	category, generation := lettersAndDigits(family)
	return machine{family: family, category: category, generation: generation}
}

// lettersAndDigits returns what precedes the first run of digits, and that run.
func lettersAndDigits(text string) (letters, digits string) {
	at := strings.IndexAny(text, "0123456789")
	if at < 0 {
		return text, ""
	}
	rest := text[at:]
	return text[:at], rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
}

// number is 0 for anything but a plausible count.
func number(text string) int64 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int64(n)
}

// cpusOfSize reads AWS's sizes, and is 0 for one such as "metal".
func cpusOfSize(size string) int64 {
	if slices.Contains([]string{"nano", "micro", "small", "medium", "large"}, size) {
		return 2
	}
	if multiple, ok := strings.CutSuffix(size, "xlarge"); ok {
		return 4 * number(cmp.Or(multiple, "1"))
	}
	return 0
}

func (m machine) countGPUs(np *nodePool) int64 {
	switch {
	case m.model != nil:
		return capacity(m.model, nvidiaGPU)
	case m.category == "g" || m.category == "gr":
		return cmp.Or(map[int64]int64{48: 4, 96: 4, 192: 8}[m.cpus], 1)
	case m.category == "p" && m.cpus >= 64:
		return 8
	case m.category == "p" && m.cpus >= 32:
		return 4
	case m.category == "p":
		return 1
	case m.category == "N", m.category == "" && np.mentioned.Has(nvidiaGPU):
		return min(max(m.cpus/24, 1), 8)
	}
	return 0
}

// resources holds back roughly what a kubelet reserves.
func (m machine) resources() (capacity, allocatable v1.ResourceList) {
	if m.model != nil {
		return m.model.Status.Capacity, m.model.Status.Allocatable
	}
	memory := m.cpus * m.gibPerCPU << 30
	capacity = v1.ResourceList{
		v1.ResourceCPU:              *resource.NewQuantity(m.cpus, resource.DecimalSI),
		v1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
		v1.ResourcePods:             *resource.NewQuantity(defaultMaxPods, resource.DecimalSI),
		v1.ResourceEphemeralStorage: defaultDisk(),
	}
	if m.gpus > 0 {
		capacity[nvidiaGPU] = *resource.NewQuantity(m.gpus, resource.DecimalSI)
	}
	allocatable = maps.Clone(capacity)
	allocatable[v1.ResourceCPU] = *resource.NewMilliQuantity(m.cpus*1000-100, resource.DecimalSI)
	allocatable[v1.ResourceMemory] = *resource.NewQuantity(memory/16*15, resource.BinarySI)
	return capacity, allocatable
}

// labels returns the machine's own labels, or false if the rules forbid it.
func (m machine) labels(joint rules) (labels.Set, bool) {
	set := labels.Set{}
	if m.gpus > 0 {
		set[gpuPresent] = "true"
	}
	for key := range joint {
		t := traitOf(key)
		if t == "" || m.gpus == 0 && strings.HasPrefix(string(t), "gpu-") && joint.allowAbsent(key) {
			continue
		}
		values := joint.allowed(key, m.values(t, joint.guesses(key)))
		if len(values) > 0 {
			set[key] = values[0]
		} else if m.value(t) != "" || !joint.allowAbsent(key) {
			return nil, false
		}
	}
	return set, true
}

// values lists what a trait may be: its value if that is known, else the guesses.
func (m machine) values(t trait, guesses []string) []string {
	switch value := m.value(t); {
	case m.gpus == 0 && strings.HasPrefix(string(t), "gpu-"):
		return nil
	case value != "":
		return []string{value}
	}
	return guesses
}

// value is "" for a trait that is not known.
func (m machine) value(t trait) string {
	switch t {
	case traitName:
		return m.name
	case traitFamily:
		return m.family
	case traitCategory:
		return m.category
	case traitGeneration:
		return m.generation
	case traitCPU:
		return strconv.FormatInt(m.cpus, 10)
	case traitMemory:
		return strconv.FormatInt(m.cpus*m.gibPerCPU<<10, 10)
	case traitGPUCount:
		return strconv.FormatInt(m.gpus, 10)
	case traitGPUPresent:
		return "true"
	case traitSize:
		return m.size()
	}
	return ""
}

func (m machine) size() string {
	if _, size, ok := strings.Cut(m.name, "."); ok {
		return size
	}
	return cmp.Or(map[int64]string{2: "large", 4: "xlarge"}[m.cpus], strconv.FormatInt(m.cpus/4, 10)+"xlarge")
}
