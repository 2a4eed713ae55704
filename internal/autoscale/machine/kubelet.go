package machine

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebi = 1 << 20
	gibi = 1 << 30

	usualMaxPods = 110
)

// A Kubelet is the settings that decide how much of a machine pods get. The zero value is each cloud's defaults.
type Kubelet struct {
	MaxPods, PodsPerCore int64
	MostPods             int64 // a ceiling on any other limit
	// ReservesByLimit makes AWS's reserve of memory follow the pod limit, and not the network interfaces.
	ReservesByLimit              bool
	KubeReserved, SystemReserved v1.ResourceList
	EvictionHard                 map[string]string // by signal: a quantity or a percentage
	DiskBytes                    int64
	UsesLocalDisks               bool
}

// A band takes a share, in hundredths of a percent, of what lies between the last band's end and its own.
type band struct{ end, share int64 }

func banded(amount int64, bands []band) (sum int64) {
	var start int64
	for _, b := range bands {
		sum += max(0, min(amount, b.end)-start) * b.share / 10_000
		start = b.end
	}
	return sum
}

var (
	usualCPUBands     = []band{{1000, 600}, {2000, 100}, {4000, 50}, {math.MaxInt64, 25}}
	azureCPUBands     = []band{{1000, 600}, {2000, 400}, {4000, 200}, {math.MaxInt64, 100}}
	azureMemoryBands  = []band{{4 << 10, 2500}, {8 << 10, 2000}, {16 << 10, 1000}, {128 << 10, 600}, {math.MaxInt64, 200}}
	googleMemoryBands = []band{{4000, 2500}, {8000, 2000}, {16000, 1000}, {128000, 600}, {math.MaxInt64, 200}}
)

// defaults are what a cloud's image makes of a machine.
type defaults struct {
	memoryMiB, pods, diskBytes                   int64 // capacity
	reservedMilliCPU, reservedMiB, reservedBytes int64
	evictionMiB                                  int64
}

func (t *Type) defaults(k *Kubelet) defaults {
	d := defaults{pods: t.podLimit(k), reservedMilliCPU: banded(t.CPUs*1000, usualCPUBands), reservedBytes: gibi, evictionMiB: 100}
	switch nominal := t.MemoryMiB; t.Cloud {
	case AWS:
		if t.Arch == arm64 {
			nominal -= 64
		}
		d.memoryMiB, d.diskBytes = nominal*925/1000, cmp.Or(k.DiskBytes, 20*gibi)
		if d.reservedMiB = 255 + 11*cmp.Or(t.Pods, d.pods); k.ReservesByLimit {
			d.reservedMiB = 255 + 11*d.pods
		}
		if k.UsesLocalDisks && t.LocalDiskGB > 0 {
			d.diskBytes = t.LocalDiskGB * 1e9
		}
	case Azure:
		d.memoryMiB, d.diskBytes = nominal*925/1000, cmp.Or(k.DiskBytes, 128e9)
		d.reservedMilliCPU, d.reservedMiB, d.evictionMiB = banded(t.CPUs*1000, azureCPUBands), banded(nominal, azureMemoryBands), 750
	default: // Google's reserve is the largest that is published, so it serves for other clouds too
		d.memoryMiB, d.diskBytes = nominal-nominal/64-16-min(nominal*175/100_000, 248), cmp.Or(k.DiskBytes, 100e9)
		if nominal > 3<<10 {
			d.memoryMiB -= 64
		}
		if nominal <= 8<<10 {
			d.memoryMiB -= 8
		}
		d.reservedMiB, d.reservedBytes = max(255, banded(nominal, googleMemoryBands)), min(d.diskBytes/2, d.diskBytes*35/100+6*gibi, 100*gibi)
		if t.Cloud == Google && slices.Contains(sharedCoreSizes, t.Size) {
			d.reservedMilliCPU = 1060
		} else if d.pods > usualMaxPods {
			d.reservedMilliCPU += 400
		}
	}
	return d
}

func (t *Type) podLimit(k *Kubelet) int64 {
	pods := cmp.Or(k.MaxPods, t.Pods, map[Cloud]int64{Azure: 250}[t.Cloud], usualMaxPods)
	return min(pods, cmp.Or(k.PodsPerCore*t.CPUs, pods), cmp.Or(k.MostPods, pods))
}

// Resources returns what a node of this type would report.
func (t *Type) Resources(k *Kubelet) (capacity, allocatable v1.ResourceList) {
	d := t.defaults(k)
	// A file's figures correct the default reserve, and so still count under other settings.
	if plain := t.defaults(&Kubelet{}); t.allocatableMiB > 0 {
		d.memoryMiB = max(d.memoryMiB, t.allocatableMiB+plain.evictionMiB)
		d.reservedMiB += d.memoryMiB - plain.reservedMiB - plain.evictionMiB - t.allocatableMiB
	}
	if t.allocatableMilliCPU > 0 {
		d.reservedMilliCPU = t.CPUs*1000 - t.allocatableMilliCPU
	}
	capacity, allocatable = v1.ResourceList{}, v1.ResourceList{}
	set := func(name v1.ResourceName, whole, reserved, eviction int64, format resource.Format) {
		scale := resource.Scale(0)
		if name == v1.ResourceCPU {
			scale = resource.Milli
		}
		if own, ok := k.KubeReserved[name]; ok {
			reserved = own.ScaledValue(scale)
		}
		system := k.SystemReserved[name]
		has, left := resource.NewScaledQuantity(whole, scale), resource.NewScaledQuantity(max(0, whole-reserved-system.ScaledValue(scale)-eviction), scale)
		has.Format, left.Format = format, format
		capacity[name], allocatable[name] = *has, *left
	}
	memory := d.memoryMiB * mebi
	set(v1.ResourceCPU, t.CPUs*1000, d.reservedMilliCPU, 0, resource.DecimalSI)
	set(v1.ResourceMemory, memory, d.reservedMiB*mebi, k.eviction("memory.available", memory, d.evictionMiB*mebi), resource.BinarySI)
	set(v1.ResourceEphemeralStorage, d.diskBytes, d.reservedBytes, k.eviction("nodefs.available", d.diskBytes, d.diskBytes/10), resource.BinarySI)
	set(v1.ResourcePods, d.pods, 0, 0, resource.DecimalSI)
	for name, count := range t.Devices {
		set(name, count, 0, 0, resource.DecimalSI)
	}
	return capacity, allocatable
}

// eviction returns the bytes that a signal keeps free.
func (k *Kubelet) eviction(signal string, capacity, usual int64) int64 {
	text, set := k.EvictionHard[signal]
	if !set {
		return usual
	}
	if digits, ok := strings.CutSuffix(text, "%"); ok {
		switch percent, err := strconv.ParseFloat(digits, 64); {
		case percent == 100: // which turns the signal off
			return 0
		case err == nil:
			return int64(math.Ceil(float64(capacity) * percent / 100))
		}
	} else if quantity, err := resource.ParseQuantity(text); err == nil {
		return quantity.Value()
	}
	return usual
}
