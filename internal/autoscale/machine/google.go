package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

var (
	googleName       = regexp.MustCompile(`^([a-z]{1,2}\d[a-z]{0,2})-(micro|small|medium|(?:standard|high|mega|ultra|custom)[a-z]*-[a-z0-9-]+)$`)
	googleCustomName = regexp.MustCompile(`^(?:([a-z]\d[a-z]?)-)?custom-(\d{1,3})-(\d{3,8})(?:-ext)?$`)
)

func googleNamed(name string) *Type {
	part := googleName.FindStringSubmatch(name)
	if part == nil {
		return nil
	}
	t := &Type{Name: name, Cloud: Google, Arch: amd64, Family: part[1], Size: part[2]}
	if slices.Contains([]string{"t2a", "c4a", "n4a", "e4a", "a4x"}, t.Family) {
		t.Arch = arm64
	}
	return t
}

func googleCustom(name string) *Type {
	part := googleCustomName.FindStringSubmatch(name)
	if part == nil {
		return nil
	}
	t := googleNamed(cmp.Or(part[1], "n1") + "-custom-0")
	t.Name = name
	t.CPUs, _ = strconv.ParseInt(part[2], 10, 64) // the pattern has checked both
	t.MemoryMiB, _ = strconv.ParseInt(part[3], 10, 64)
	return t
}

var googleTable = []struct {
	families                   string
	cpus                       []int64
	standard, highmem, highcpu int64 // MiB for each vCPU; 0 if there is no such shape
}{
	{"e2", ladder(2, 16), 4096, 8192, 1024},
	{"e2", of(32), 4096, 0, 1024},
	{"n1", ladder(2, 32, 64, 96), 3840, 6656, 921},
	{"n2 n2d", ladder(2, 96, 80), 4096, 8192, 1024},
	{"n4", ladder(2, 64, 80), 4096, 8192, 2048},
	{"c2", of(4, 8, 16, 30, 60), 4096, 0, 0},
	{"c2d", ladder(2, 32, 56, 112), 4096, 8192, 2048},
	{"c3", of(4, 8, 22, 44, 88, 176), 4096, 8192, 2048},
	{"c4", ladder(2, 48, 96, 192), 3840, 7936, 2048},
	{"c4a", ladder(1, 64), 4096, 8192, 2048},
	{"t2a t2d", ladder(1, 48), 4096, 0, 0},
}

func googleTypes() (list []*Type) {
	add := func(name string, cpus, mib int64) *Type {
		t := googleNamed(name)
		t.CPUs, t.MemoryMiB = cpus, mib
		list = append(list, t)
		return t
	}
	for i, size := range sharedCoreSizes {
		add("e2-"+size, 2, 1024<<i)
	}
	for _, series := range googleTable {
		for family := range strings.FieldsSeq(series.families) {
			for shape, mib := range map[string]int64{"standard": series.standard, "highmem": series.highmem, "highcpu": series.highcpu} {
				for _, cpus := range series.cpus {
					if mib > 0 {
						add(fmt.Sprintf("%s-%s-%d", family, shape, cpus), cpus, cpus*mib)
					}
				}
			}
		}
	}
	for _, gpus := range of(1, 2, 4, 8) {
		t := add(fmt.Sprintf("a2-highgpu-%dg", gpus), 12*gpus, 85<<10*gpus)
		t.GPUName, t.Devices = "nvidia-tesla-a100", map[v1.ResourceName]int64{NvidiaGPU: gpus}
	}
	for _, cpus := range ladder(4, 32) {
		t := add(fmt.Sprintf("g2-standard-%d", cpus), cpus, cpus*4096)
		t.GPUName, t.Devices = "nvidia-l4", map[v1.ResourceName]int64{NvidiaGPU: 1}
	}
	return list
}

var sharedCoreSizes = []string{"micro", "small", "medium"}
