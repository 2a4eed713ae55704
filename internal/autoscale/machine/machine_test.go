package machine_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

func describe(t *machine.Type, k machine.Kubelet) string {
	if t == nil {
		return "unknown"
	}
	_, left := t.Resources(&k)
	return fmt.Sprintf("%s %dm %dMi %d pods %d gpus", t.Arch, left.Cpu().MilliValue(), left.Memory().Value()>>20, left.Pods().Value(), t.GPUs())
}

func TestRules(t *testing.T) {
	var rules *machine.Catalog
	for name, want := range map[string]string{
		"m5.large":          "amd64 1930m 6903Mi 29 pods 0 gpus",
		"t3.medium":         "amd64 1930m 3246Mi 17 pods 0 gpus",
		"c7g.xlarge":        "arm64 3920m 6525Mi 58 pods 0 gpus",
		"m6i.4xlarge":       "amd64 15890m 57691Mi 234 pods 0 gpus",
		"g6e.xlarge":        "amd64 3920m 29317Mi 58 pods 1 gpus",
		"Standard_D4s_v5":   "amd64 3860m 11743Mi 250 pods 0 gpus",
		"Standard_D4pls_v5": "arm64 3860m 4984Mi 250 pods 0 gpus",
		"e2-standard-4":     "amd64 3920m 13297Mi 110 pods 0 gpus",
		"n2-custom-4-16384": "amd64 3920m 13297Mi 110 pods 0 gpus",
		"m5.medium":         "unknown",
		"q9.large":          "unknown",
	} {
		if got := describe(rules.Lookup(name), machine.Kubelet{}); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestKubeletSettings(t *testing.T) {
	m5 := new(machine.Catalog).Lookup("m5.large")
	for want, k := range map[string]machine.Kubelet{
		"1930m 6903Mi 110 pods": {MaxPods: 110},
		"1930m 6012Mi 110 pods": {MaxPods: 110, ReservesByLimit: true},
		"1930m 6903Mi 8 pods":   {PodsPerCore: 4},
		"1400m 6903Mi 29 pods":  {KubeReserved: v1.ResourceList{"cpu": resource.MustParse("500m")}, SystemReserved: v1.ResourceList{"cpu": resource.MustParse("100m")}},
		"1930m 6245Mi 29 pods":  {EvictionHard: map[string]string{"memory.available": "10%"}},
		"1930m 7003Mi 29 pods":  {EvictionHard: map[string]string{"memory.available": "100%"}},
	} {
		if got := describe(m5, k); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", k, got, want)
		}
	}
}

func TestFilesAsSpreadsheetsSaveThem(t *testing.T) {
	const plain = "type,arch,vcpu,memory_mib,allocatable_memory_mib,usd_per_hour\nbig,amd64,4,16384,15000,1.25\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	for _, file := range []string{
		plain, wide, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), strings.ReplaceAll(plain, "\n", "\r"),
		"sep=;\nType;Arch;vCPU;Memory MiB;allocatable_memory_mib;USD per hour;notes\n;;;\nbig ;x86_64;4,00;16.384;15 000;1,25;ours\n",
		"type,arch,vcpu,memory_gib,allocatable_memory_mib,usd_per_hour,,\nbig,X64,4,16,\"15,000\",$1.25\n,,,\n",
	} {
		catalog, err := machine.ReadCSV("m.csv", strings.NewReader(file))
		if err != nil {
			t.Errorf("%q: %v", file, err)
		} else if big := catalog.Lookup("big"); describe(big, machine.Kubelet{}) != "amd64 3920m 15000Mi 110 pods 0 gpus" || big.Price != 1.25 || big.MemoryMiB != 16384 {
			t.Errorf("%q: got %+v", file, big)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "lists no machine types",
		"name,vcpu\na,1":                   "m.csv:1: the first row",
		"type,vcpu,vcpu":                   "two columns",
		"type,vcpu\nm5.large,two":          `m.csv:2: vcpu: "two" must be a number`,
		"type,vcpu\nm5.large,1.5":          "whole number",
		"type,usd_per_hour\nm5.large,-1":   "must be a number",
		"type,usd_per_hour\nm5.large,NaN":  "must be a number",
		"type,usd_per_hour\nm5.large,0,09": "has 3 cells",
		"type\nm5.large\n\nm5.large":       "m.csv:4: m5.large is listed twice",
		"type,vcpu\nq9.large,2":            "needs vcpu, memory_mib and arch",
	} {
		if _, err := machine.ReadCSV("m.csv", strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}
