// Package machine knows the clouds' machine types: what each has, and how much
// of that a kubelet leaves for pods. Its sources are a file of the user's and
// rules for the names of AWS, Azure and Google. A type that neither covers is unknown.
package machine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// A Cloud sells machines.
type Cloud uint8

// Other is any cloud for whose names there are no rules.
const (
	Other Cloud = iota
	AWS
	Azure
	Google
)

// The devices that machines have.
const (
	NvidiaGPU v1.ResourceName = "nvidia.com/gpu"
	AMDGPU    v1.ResourceName = "amd.com/gpu"
	Neuron    v1.ResourceName = "aws.amazon.com/neuron"
	EFA       v1.ResourceName = "vpc.amazonaws.com/efa"
	PodENI    v1.ResourceName = "vpc.amazonaws.com/pod-eni"
)

const (
	amd64 = "amd64"
	arm64 = "arm64"
)

// A Type is one size of one family. It must not be changed.
type Type struct {
	Name  string
	Cloud Cloud
	Arch  string // as in kubernetes.io/arch

	// These are parts of the name: m, m7g, 7 and large, or D, Dps_v5, 5 and nothing.
	Category, Family, Generation, Size string

	CPUMaker, GPUName string
	CPUs, MemoryMiB   int64
	LocalDiskGB       int64
	Pods              int64 // as many as its network interfaces allow; 0 where they set no limit
	Devices           map[v1.ResourceName]int64
	Labels            map[string]string // those that a file adds

	// Price and SpotPrice are for an hour, and 0 if unknown.
	Price, SpotPrice float64

	// A file may say what is left for pods under the kubelet's default settings.
	allocatableMilliCPU, allocatableMiB int64
}

// GPUs counts those of any make.
func (t *Type) GPUs() int64 { return t.Devices[NvidiaGPU] + t.Devices[AMDGPU] }

// Accelerated reports whether it has GPUs, slices of one, or other accelerators.
func (t *Type) Accelerated() bool { return t.GPUs()+t.Devices[Neuron] > 0 || t.GPUName != "" }

// Metal reports whether it is a whole host, without a hypervisor.
func (t *Type) Metal() bool { return strings.HasPrefix(t.Size, "metal") }

// Bulk stands in for a price when types are compared. It counts in GiB of
// memory, of which a CPU costs about eight and an accelerator about a hundred.
func (t *Type) Bulk() float64 {
	bulk := float64(8*t.CPUs+100*(t.GPUs()+t.Devices[Neuron])) + float64(t.MemoryMiB)/1024 + float64(t.LocalDiskGB)/40
	if t.Arch == arm64 {
		return bulk * 0.85
	}
	return bulk
}

// Compare puts the cheaper type first, and those without a price last, by bulk.
func Compare(a, b *Type) int {
	if (a.Price == 0) != (b.Price == 0) {
		return cmp.Compare(b.Price, a.Price)
	}
	return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Bulk(), b.Bulk()), strings.Compare(a.Name, b.Name))
}

// A Catalog is the types of a file, and behind them those of the rules. A nil Catalog has the latter alone.
type Catalog struct{ listed map[string]*Type }

var builtIn = [...]func() map[string]*Type{
	Other:  func() map[string]*Type { return nil },
	AWS:    indexed(awsTypes),
	Azure:  indexed(azureTypes),
	Google: indexed(googleTypes),
}

func indexed(list func() []*Type) func() map[string]*Type {
	return sync.OnceValue(func() map[string]*Type {
		index := map[string]*Type{}
		for _, t := range list() {
			index[t.Name] = t
		}
		return index
	})
}

// Lookup returns the named type, or nil.
func (c *Catalog) Lookup(name string) *Type {
	if c != nil && c.listed[name] != nil {
		return c.listed[name]
	}
	return cmp.Or(builtIn[Named(name).Cloud]()[name], googleCustom(name))
}

// Types lists a cloud's types in the order of [Compare].
func (c *Catalog) Types(cloud Cloud) []*Type {
	all := map[string]*Type{}
	maps.Copy(all, builtIn[cloud]())
	if c != nil {
		for name, t := range c.listed {
			if t.Cloud == cloud {
				all[name] = t
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), Compare)
}

// Named returns a type with only what its name says: the cloud, the parts of the name and the architecture.
func Named(name string) *Type {
	return cmp.Or(awsNamed(name), azureNamed(name), googleNamed(name), &Type{Name: name})
}
