package autoscale

import (
	"cmp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

// nodeClass is what berth reads of an EC2NodeClass, an AKSNodeClass, or a NodeClass of EKS Auto Mode.
type nodeClass struct {
	Spec struct {
		Kubelet          kubeletSettings `json:"kubelet"`
		AMIFamily        string          `json:"amiFamily"`
		AMISelectorTerms []struct {
			Alias string `json:"alias"`
		} `json:"amiSelectorTerms"`
		InstanceStorePolicy string `json:"instanceStorePolicy"`
		BlockDeviceMappings []struct {
			DeviceName string `json:"deviceName"`
			RootVolume bool   `json:"rootVolume"`
			EBS        struct {
				VolumeSize resource.Quantity `json:"volumeSize"`
			} `json:"ebs"`
		} `json:"blockDeviceMappings"`

		EphemeralStorage struct {
			Size resource.Quantity `json:"size"`
		} `json:"ephemeralStorage"`

		MaxPods      int64 `json:"maxPods"`
		OSDiskSizeGB int64 `json:"osDiskSizeGB"`
	} `json:"spec"`
	Status struct {
		Subnets []struct {
			Zone   string `json:"zone"`
			ZoneID string `json:"zoneID"`
		} `json:"subnets"`
	} `json:"status"`
}

// kubeletSettings may be expressions, for which the defaults stand in.
type kubeletSettings struct {
	MaxPods        intstr.IntOrString            `json:"maxPods"`
	PodsPerCore    int64                         `json:"podsPerCore"`
	KubeReserved   map[string]intstr.IntOrString `json:"kubeReserved"`
	SystemReserved map[string]intstr.IntOrString `json:"systemReserved"`
	EvictionHard   map[string]string             `json:"evictionHard"`
}

// imageFamily is in lower case, such as "al2023" or "windows2022".
func (nc *nodeClass) imageFamily() string {
	name := nc.Spec.AMIFamily
	for _, term := range nc.Spec.AMISelectorTerms {
		alias, _, _ := strings.Cut(term.Alias, "@")
		name = cmp.Or(name, alias)
	}
	return strings.ToLower(name)
}

func (nc *nodeClass) windows() bool { return strings.HasPrefix(nc.imageFamily(), "windows") }

// kubelet also reports whether every setting could be read.
func (nc *nodeClass) kubelet(p *provider) (k machine.Kubelet, complete bool) {
	own := &nc.Spec.Kubelet
	complete = own.MaxPods.Type == intstr.Int || own.MaxPods.IntValue() > 0
	quantities := func(texts map[string]intstr.IntOrString) v1.ResourceList {
		list := v1.ResourceList{}
		for name, text := range texts {
			if quantity, err := resource.ParseQuantity(text.String()); err == nil {
				list[v1.ResourceName(name)] = quantity
			} else {
				complete = false
			}
		}
		return list
	}
	k = machine.Kubelet{
		MaxPods: cmp.Or(int64(own.MaxPods.IntValue()), nc.Spec.MaxPods), PodsPerCore: own.PodsPerCore, EvictionHard: own.EvictionHard,
		KubeReserved: quantities(own.KubeReserved), SystemReserved: quantities(own.SystemReserved),
		DiskBytes: nc.Spec.OSDiskSizeGB * 1e9, UsesLocalDisks: nc.Spec.InstanceStorePolicy == "RAID0",
	}
	device := "/dev/xvda"
	switch image := nc.imageFamily(); {
	case p == autoModeProvider:
		k.MostPods, k.ReservesByLimit, k.DiskBytes = defaultMaxPods, true, cmp.Or(nc.Spec.EphemeralStorage.Size.Value(), 80<<30)
	case image == "bottlerocket":
		device, k.ReservesByLimit, k.PodsPerCore = "/dev/xvdb", true, 0
	case nc.windows():
		device, k.ReservesByLimit, k.MaxPods, k.DiskBytes = "/dev/sda1", true, cmp.Or(k.MaxPods, defaultMaxPods), 50<<30
	case image == "custom":
		device = "" // the last one counts
	}
	for _, mapping := range nc.Spec.BlockDeviceMappings {
		if mapping.RootVolume || device == "" || mapping.DeviceName == device {
			k.DiskBytes = cmp.Or(mapping.EBS.VolumeSize.Value(), k.DiskBytes)
		}
		if mapping.RootVolume {
			break
		}
	}
	return k, complete
}
