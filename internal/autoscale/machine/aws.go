package machine

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

var awsName = regexp.MustCompile(`^(([a-z]+)(\d*)([a-z0-9-]*))\.([a-z0-9-]+)$`)

func awsNamed(name string) *Type {
	part := awsName.FindStringSubmatch(name)
	if part == nil {
		return nil
	}
	t := &Type{Name: name, Cloud: AWS, Arch: amd64, CPUMaker: "intel", Family: part[1], Category: part[2], Generation: part[3], Size: part[5]}
	switch options := part[4]; {
	case strings.HasPrefix(options, "g") || t.Family == "a1":
		t.Arch, t.CPUMaker = arm64, "aws"
	case strings.HasPrefix(options, "a"):
		t.CPUMaker = "amd"
	}
	return t
}

// steps give a figure from each number of vCPUs up to the next.
type steps map[int64]int64

func (s steps) at(cpus int64) (figure int64) {
	var from int64
	for step, value := range s {
		if from < step && step <= cpus {
			from, figure = step, value
		}
	}
	return figure
}

func (s steps) with(cpus, figure int64) steps {
	s = maps.Clone(s)
	s[cpus] = figure
	return s
}

// The ladders of pod limits and pod ENIs, which follow from network interfaces and their addresses.
var (
	usualPods     = steps{1: 8, 2: 29, 4: 58, 16: 234, 64: 737}
	fastCorePods  = steps{2: 29, 4: 58, 12: 234, 48: 737}
	network6Pods  = steps{2: 29, 4: 58, 16: 234, 64: 737, 128: 394}
	amd8Pods      = steps{1: 8, 2: 59, 4: 78, 8: 158, 16: 314, 32: 392, 48: 758, 64: 1010, 192: 1514}
	intel8Pods    = steps{2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 128: 1514}
	network8Pods  = steps{2: 78, 4: 118, 16: 394, 48: 590, 64: 1010, 192: 1514, 384: 758}
	network8gPods = steps{1: 8, 2: 29, 4: 58, 16: 234, 32: 292, 48: 350, 64: 786, 96: 1178, 192: 590}
	graviton9Pods = steps{1: 40, 2: 59, 4: 118, 16: 394, 32: 492, 48: 590, 64: 1010, 96: 1514}

	usualPodENIs     = steps{1: 4, 2: 9, 4: 18, 8: 38, 16: 54, 64: 107}
	widePodENIs      = steps{1: 4, 2: 9, 4: 18, 8: 38, 16: 54, 32: 84, 48: 114, 64: 107}
	eighthPodENIs    = steps{1: 4, 2: 9, 4: 18, 8: 38, 16: 54, 32: 82, 48: 110, 64: 106, 128: 98}
	eighthArmPodENIs = steps{1: 4, 2: 9, 4: 18, 8: 38, 16: 54, 32: 52, 48: 50, 64: 106, 96: 98}
	network8PodENIs  = steps{2: 8, 4: 18, 8: 38, 16: 54, 32: 84, 48: 110, 64: 106, 192: 98}
)

var awsMiBPerCPU = map[string]int64{"c": 2048, "m": 4096, "r": 8192, "z": 8192, "i": 8192, "x": 16384, "g": 4096, "gr": 8192}

// An awsSeries is families that come in the same sizes.
type awsSeries struct {
	families   string  // "c,m,r:6i,6id" stands for six
	cpus       []int64 // of each size
	metal      []int64
	mib        int64 // for each vCPU, if not its category's
	pods       steps // if not usualPods
	efa        steps
	enis       steps // for pods, if not usualPodENIs
	plainMetal bool  // its metal sizes have no pod ENIs

	maker   string // of the CPU, where the name does not say
	gpu     string
	device  v1.ResourceName
	devices steps
}

// ladder returns the usual sizes between two numbers of vCPUs, and some more.
func ladder(least, most int64, more ...int64) []int64 {
	usual := []int64{1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 384}
	return append(slices.DeleteFunc(usual, func(cpus int64) bool { return cpus < least || cpus > most }), more...)
}

func of(cpus ...int64) []int64 { return cpus }

var usualGPUs = steps{4: 1, 48: 4, 64: 1, 96: 4, 192: 8}

var awsTable = []awsSeries{
	{families: "c:5,5d", cpus: ladder(2, 16, 36, 48, 72, 96), metal: of(96)},
	{families: "c:5n", cpus: ladder(2, 16, 36, 72), metal: of(72), mib: 2688, efa: steps{36: 1}},
	{families: "m,r:5,5d r:5b", cpus: ladder(2, 96), metal: of(96)},
	{families: "m,r:5n,5dn", cpus: ladder(2, 96), metal: of(96), efa: steps{96: 1}},
	{families: "c,m,r:5a,5ad", cpus: ladder(2, 96)},
	{families: "m:5zn", cpus: ladder(2, 8, 12, 24, 48), metal: of(48), pods: fastCorePods, efa: steps{48: 1}},
	{families: "c,m,r:6a", cpus: ladder(2, 192), metal: of(192), efa: steps{192: 1}, enis: widePodENIs},
	{families: "c,m,r:6g,6gd x:2gd", cpus: ladder(1, 64), metal: of(64)},
	{families: "c:6gn", cpus: ladder(1, 64), efa: steps{64: 1}},
	{families: "c,m,r:6i,6id", cpus: ladder(2, 128), metal: of(128), efa: steps{128: 1}, enis: widePodENIs},
	{families: "c,m,r:6in m,r:6idn", cpus: ladder(2, 128), metal: of(128), pods: network6Pods, efa: steps{128: 2}, enis: widePodENIs.with(128, 106)},
	{families: "c,m,r:7a", cpus: ladder(1, 192), metal: of(192), efa: steps{192: 1}, enis: widePodENIs},
	{families: "c,m,r:7g,7gd c:7gn", cpus: ladder(1, 64), metal: of(64), efa: steps{64: 1}},
	{families: "c,m,r:7i", cpus: ladder(2, 96, 192), metal: of(96, 192), efa: steps{192: 1}, enis: widePodENIs},
	{families: "c,m:7i-flex", cpus: ladder(2, 64), enis: steps{2: 3, 4: 8, 8: 18, 16: 34, 32: 54, 48: 114, 64: 107}},
	{families: "r:7iz", cpus: ladder(2, 64, 128), metal: of(64, 128), efa: steps{128: 1}, enis: widePodENIs},
	{families: "c,m,r:8a", cpus: ladder(1, 96, 192), metal: of(96, 192), pods: amd8Pods, efa: steps{192: 1}, enis: eighthPodENIs},
	{families: "m:8azn", cpus: ladder(1, 4, 12, 24, 48, 96), metal: of(48, 96), pods: steps{1: 11, 2: 78, 12: 314, 48: 1010}, efa: steps{96: 1}, enis: steps{1: 3, 2: 8, 4: 18, 12: 34, 24: 54, 48: 106}},
	{families: "c,m,r:8g,8gd x:8g", cpus: ladder(1, 96, 192), metal: of(96, 192), efa: steps{96: 1}},
	{families: "c,m,r:8gb,8gn", cpus: ladder(1, 96, 192), metal: of(96, 192), pods: network8gPods, efa: steps{64: 1, 192: 2}, enis: eighthArmPodENIs, plainMetal: true},
	{families: "c,m,r:8i,8id x:8i", cpus: ladder(2, 384), metal: of(192, 384), pods: intel8Pods, efa: steps{192: 1}, enis: eighthPodENIs},
	{families: "c,m,r:8i-flex", cpus: ladder(2, 64), pods: intel8Pods, enis: steps{2: 3, 4: 8, 8: 18, 16: 34, 32: 52, 48: 110, 64: 106}},
	{families: "c,m,r:8ib,8in m,r:8idb,8idn", cpus: ladder(2, 384), metal: of(192, 384), pods: network8Pods, efa: steps{192: 1, 384: 2}, enis: network8PodENIs, plainMetal: true},
	{families: "c,m:8ine", cpus: ladder(2, 48), pods: network8Pods, enis: network8PodENIs},
	{families: "m:9g,9gd", cpus: ladder(1, 96, 192), metal: of(192), pods: graviton9Pods, efa: steps{192: 1}, enis: eighthArmPodENIs},
	{families: "c:9g,9gd", cpus: ladder(1, 96, 192), metal: of(192), pods: graviton9Pods, efa: steps{192: 1}, enis: steps{}},

	{families: "i:3", cpus: ladder(2, 32, 64), mib: 7808, enis: steps{}},
	{families: "i:3en", cpus: ladder(2, 8, 12, 24, 48, 96), metal: of(96), efa: steps{48: 1}, enis: steps{2: 5, 4: 12, 8: 28}},
	{families: "i:7i", cpus: ladder(2, 96, 192), efa: steps{96: 1}},
	{families: "i:4g", cpus: ladder(2, 32, 64), efa: steps{64: 1}},
	{families: "i:4i", cpus: ladder(2, 128), metal: of(128), pods: steps{2: 29, 4: 58, 16: 234, 64: 737, 96: 437, 128: 737}, efa: steps{128: 1}, enis: steps{4: 6}},
	{families: "i:8g", cpus: ladder(2, 96, 192), metal: of(96, 192), efa: steps{192: 1}},
	{families: "x:2idn", cpus: ladder(64, 128), metal: of(128), efa: steps{128: 1}},
	{families: "x:2iedn", cpus: ladder(4, 32, 64, 96, 128), metal: of(128), mib: 32768, efa: steps{128: 1}, enis: steps{4: 11, 8: 27}},
	{families: "z:1d", cpus: ladder(2, 8, 12, 24, 48), metal: of(48), pods: fastCorePods},

	{families: "g:4ad", cpus: ladder(4, 32, 64), pods: steps{4: 8, 16: 29, 32: 58, 64: 234}, gpu: "radeon-pro-v520", device: AMDGPU, devices: steps{4: 1, 32: 2, 64: 4}, enis: steps{4: 6}},
	{families: "g:4dn", cpus: ladder(4, 64), metal: of(96), pods: steps{4: 29, 32: 58, 48: 234, 64: 58, 96: 737}, efa: steps{32: 1},
		gpu: "t4", device: NvidiaGPU, devices: steps{4: 1, 48: 4, 64: 1, 96: 8}, enis: steps{4: 39, 16: 54, 64: 107}},
	{families: "g:5", cpus: ladder(4, 96, 192), pods: steps{4: 58, 16: 234, 48: 737, 64: 234, 96: 737, 192: 345}, efa: steps{32: 1},
		maker: "amd", gpu: "a10g", device: NvidiaGPU, devices: usualGPUs, enis: steps{4: 4, 8: 17, 16: 34, 32: 84, 48: 107}},
	{families: "g:5g", cpus: ladder(4, 32, 64), metal: of(64), mib: 2048, gpu: "t4g", device: NvidiaGPU, devices: steps{4: 1, 64: 2}},
	{families: "g:6", cpus: ladder(4, 96, 192), efa: steps{32: 1}, maker: "amd", gpu: "l4", device: NvidiaGPU, devices: usualGPUs, enis: widePodENIs},
	{families: "gr:6", cpus: ladder(16, 32), efa: steps{32: 1}, maker: "amd", gpu: "l4", device: NvidiaGPU, devices: usualGPUs, enis: widePodENIs},
	{families: "g:6e", cpus: ladder(4, 96, 192), mib: 8192, pods: steps{4: 58, 16: 234, 48: 292, 64: 737, 96: 492}, efa: steps{32: 1, 96: 2, 192: 4},
		maker: "amd", gpu: "l40s", device: NvidiaGPU, devices: usualGPUs, enis: widePodENIs.with(48, 112).with(96, 102).with(192, 82)},
	{families: "g:6f", cpus: ladder(2, 16), pods: steps{2: 20, 4: 58, 16: 234}, maker: "amd", gpu: "l4"},
	{families: "g:7", cpus: ladder(8, 48, 96, 192), pods: steps{8: 254, 16: 506, 32: 632, 48: 758, 96: 1514, 192: 758}, efa: steps{32: 1, 192: 2},
		gpu: "rtx-pro-4500", device: NvidiaGPU, devices: steps{8: 1, 48: 2, 96: 4, 192: 8}, enis: eighthPodENIs.with(96, 98)},
	{families: "g:7e", cpus: ladder(8, 32), mib: 8192, pods: steps{8: 254, 16: 506}, efa: steps{32: 1}, gpu: "rtx-pro-server-6000", device: NvidiaGPU, devices: steps{8: 1}, enis: steps{8: 120}},
	{families: "g:7e", cpus: of(48, 96, 192), mib: 10922, pods: steps{48: 632}, efa: steps{48: 1, 96: 2, 192: 4},
		gpu: "rtx-pro-server-6000", device: NvidiaGPU, devices: steps{48: 2, 96: 4, 192: 8}, enis: steps{8: 120}},
	{families: "p:3dn", cpus: of(96), mib: 8192, efa: steps{96: 1}, gpu: "v100", device: NvidiaGPU, devices: steps{96: 8}, enis: steps{}},
	{families: "p:4d,4de", cpus: of(96), mib: 12288, efa: steps{96: 4}, gpu: "a100", device: NvidiaGPU, devices: steps{96: 8}, enis: steps{96: 62}},
	{families: "p:5", cpus: of(16), mib: 16384, pods: steps{16: 118}, efa: steps{16: 1}, maker: "amd", gpu: "h100", device: NvidiaGPU, devices: steps{16: 1}},
	{families: "p:5", cpus: of(192), mib: 10922, pods: steps{192: 100}, efa: steps{192: 32}, maker: "amd", gpu: "h100", device: NvidiaGPU, devices: steps{192: 8}},
	{families: "p:5e", cpus: of(192), mib: 10922, pods: steps{192: 100}, efa: steps{192: 32}, maker: "amd", gpu: "h200", device: NvidiaGPU, devices: steps{192: 8}},
	{families: "p:5en", cpus: of(192), mib: 10922, pods: steps{192: 198}, efa: steps{192: 16}, gpu: "h200", device: NvidiaGPU, devices: steps{192: 8}},
	{families: "p:6-b200", cpus: of(192), mib: 10922, pods: steps{192: 198}, efa: steps{192: 8}, gpu: "b200", device: NvidiaGPU, devices: steps{192: 8}},
	{families: "p:6-b300", cpus: of(192), mib: 21845, pods: steps{192: 198}, efa: steps{192: 16}, gpu: "b300", device: NvidiaGPU, devices: steps{192: 8}},
	{families: "inf:1", cpus: of(4, 8, 24, 96), mib: 2048, pods: steps{4: 38, 24: 234, 96: 321}, efa: steps{96: 1}, device: Neuron, devices: steps{4: 1, 24: 4, 96: 16}},
	{families: "inf:2", cpus: of(4, 32, 96, 192), mib: 4096, maker: "amd", device: Neuron, devices: steps{4: 1, 96: 6, 192: 12}},
	{families: "trn:1", cpus: of(8, 128), mib: 4096, pods: steps{8: 58, 128: 247}, efa: steps{128: 8}, device: Neuron, devices: steps{8: 1, 128: 16}, enis: steps{8: 17, 128: 82}},
}

// localGBPerCPU is the least that any family with local disks has.
const localGBPerCPU = 14

func awsTypes() []*Type {
	list := burstableTypes()
	for _, series := range awsTable {
		for group := range strings.FieldsSeq(series.families) {
			categories, suffixes, _ := strings.Cut(group, ":")
			for category := range strings.SplitSeq(categories, ",") {
				for suffix := range strings.SplitSeq(suffixes, ",") {
					list = series.appendFamily(list, category+suffix, suffix)
				}
			}
		}
	}
	return list
}

func (s *awsSeries) appendFamily(list []*Type, family, suffix string) []*Type {
	for _, cpus := range s.cpus {
		list = append(list, s.newType(family+"."+awsSize(cpus), suffix, cpus))
	}
	for _, cpus := range s.metal {
		size := fmt.Sprintf("metal-%dxl", cpus/4)
		if suffix < "7" || strings.HasPrefix(suffix, "7g") {
			size = "metal"
		}
		list = append(list, s.newType(family+"."+size, suffix, cpus))
	}
	return list
}

func awsSize(cpus int64) string {
	if cpus <= 4 {
		return [...]string{1: "medium", 2: "large", 4: "xlarge"}[cpus]
	}
	return fmt.Sprintf("%dxlarge", cpus/4)
}

func (s *awsSeries) newType(name, suffix string, cpus int64) *Type {
	t := awsNamed(name)
	t.CPUs, t.MemoryMiB, t.Pods, t.GPUName = cpus, cpus*awsMiBPerCPU[t.Category], usualPods.at(cpus), s.gpu
	if s.mib > 0 {
		t.MemoryMiB = cpus * s.mib
	}
	if s.pods != nil {
		t.Pods = s.pods.at(cpus)
	}
	if s.maker != "" {
		t.CPUMaker = s.maker
	}
	if strings.Contains(suffix, "d") || t.Category == "i" || t.Category == "trn" || s.gpu != "" && t.Arch == amd64 {
		t.LocalDiskGB = cpus * localGBPerCPU
	}
	t.Devices = map[v1.ResourceName]int64{s.device: s.devices.at(cpus), EFA: s.efa.at(cpus), PodENI: usualPodENIs.at(cpus)}
	if s.plainMetal && t.Metal() {
		t.Devices[PodENI] = 0
	} else if s.enis != nil {
		t.Devices[PodENI] = s.enis.at(cpus)
	}
	maps.DeleteFunc(t.Devices, func(_ v1.ResourceName, count int64) bool { return count == 0 })
	return t
}

// burstableTypes double their memory with each size, and have at least two vCPUs.
func burstableTypes() (list []*Type) {
	pods := []int64{4, 4, 11, 17, 35, 58, 58}
	for _, family := range []string{"t3", "t3a", "t4g"} {
		for i, size := range []string{"nano", "micro", "small", "medium", "large", "xlarge", "2xlarge"} {
			t := awsNamed(family + "." + size)
			t.MemoryMiB, t.Pods = 512<<i, pods[i]
			t.CPUs = max(2, t.MemoryMiB/4096)
			if family == "t3a" && size == "small" {
				t.Pods = 8 // it has one interface fewer
			}
			list = append(list, t)
		}
	}
	return list
}
