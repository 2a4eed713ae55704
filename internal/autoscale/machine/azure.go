package machine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// azureName is Standard_, family, subfamily, vCPUs, features, accelerator and version.
var azureName = regexp.MustCompile(`^Standard_([A-Z])([A-Z]*)\d+(?:-\d+)?([a-z]*)(?:_[A-Za-z0-9]+?)??(?:_v(\d+))?$`)

func azureNamed(name string) *Type {
	part := azureName.FindStringSubmatch(name)
	if part == nil {
		return nil
	}
	t := &Type{Name: name, Cloud: Azure, Arch: amd64, Category: part[1], Family: part[1] + part[2] + part[3], Generation: cmp.Or(part[4], "1")}
	if part[4] != "" {
		t.Family += "_v" + part[4]
	}
	if strings.Contains(part[3], "p") {
		t.Arch = arm64
	}
	return t
}

// azureTable stops each series before the sizes that have less memory than its ratio gives.
var azureTable = []struct {
	family, features, suffix string
	cpus                     []int64
	mib                      int64 // for each vCPU
	gpu                      string
	gpus                     steps
}{
	{family: "D", features: "s", suffix: "v3", cpus: ladder(2, 64), mib: 4096},
	{family: "D", features: "s ds as", suffix: "v4", cpus: ladder(2, 64), mib: 4096},
	{family: "D", features: "s ds as ads", suffix: "v5 v6", cpus: ladder(2, 96), mib: 4096},
	{family: "D", features: "ls lds", suffix: "v5 v6", cpus: ladder(2, 96), mib: 2048},
	{family: "D", features: "als alds", suffix: "v6", cpus: ladder(2, 96), mib: 2048},
	{family: "D", features: "ps pds", suffix: "v5 v6", cpus: ladder(2, 48), mib: 4096},
	{family: "D", features: "pls plds", suffix: "v5 v6", cpus: ladder(2, 64), mib: 2048},
	{family: "E", features: "s", suffix: "v3", cpus: ladder(2, 48), mib: 8192},
	{family: "E", features: "s ds as", suffix: "v4", cpus: ladder(2, 48), mib: 8192},
	{family: "E", features: "s ds as ads", suffix: "v5 v6", cpus: ladder(2, 64), mib: 8192},
	{family: "E", features: "ps pds", suffix: "v5 v6", cpus: ladder(2, 16), mib: 8192},
	{family: "F", features: "s", suffix: "v2", cpus: ladder(2, 64), mib: 2048},
	{family: "F", features: "als", suffix: "v6", cpus: ladder(2, 64), mib: 2048},
	{family: "F", features: "as", suffix: "v6", cpus: ladder(2, 64), mib: 4096},
	{family: "F", features: "ams", suffix: "v6", cpus: ladder(2, 64), mib: 8192},
	{family: "L", features: "s as", suffix: "v3", cpus: ladder(8, 64), mib: 8192},
	{family: "NC", features: "as", suffix: "T4_v3", cpus: of(4, 8, 16, 64), mib: 7040, gpu: "T4", gpus: steps{4: 1, 64: 4}},
	{family: "NC", features: "ads", suffix: "A100_v4", cpus: of(24, 48, 96), mib: 9386, gpu: "A100", gpus: steps{24: 1, 48: 2, 96: 4}},
	{family: "NC", features: "ads", suffix: "H100_v5", cpus: of(40), mib: 8192, gpu: "H100", gpus: steps{40: 1}},
}

func azureTypes() (list []*Type) {
	for _, series := range azureTable {
		for features := range strings.FieldsSeq(series.features) {
			for suffix := range strings.FieldsSeq(series.suffix) {
				for _, cpus := range series.cpus {
					t := azureNamed(fmt.Sprintf("Standard_%s%d%s_%s", series.family, cpus, features, suffix))
					t.CPUs, t.MemoryMiB, t.GPUName = cpus, cpus*series.mib, series.gpu
					if series.gpus != nil {
						t.Devices = map[v1.ResourceName]int64{NvidiaGPU: series.gpus.at(cpus)}
					}
					list = append(list, t)
				}
			}
		}
	}
	return list
}
