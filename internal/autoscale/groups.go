package autoscale

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/object"
)

// expendableBelow is cluster-autoscaler's default: a pod of lower priority causes no scale-up.
const expendableBelow = -10

// groupNames find a pool's name in a group's: on EKS, with eksctl, on AKS (Linux and Windows), and with kOps or none of them.
var groupNames = []*regexp.Regexp{
	regexp.MustCompile(`^eks-(.+)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$`),
	regexp.MustCompile(`^eksctl-.+-nodegroup-(.+)-NodeGroup-\w+$`),
	regexp.MustCompile(`^aks-(.+)-\d{8}-vmss$`),
	regexp.MustCompile(`^aks([a-z0-9]+)$`),
	regexp.MustCompile(`^([^./]+)\.[^/]+$`),
}

var gkeGroup = regexp.MustCompile(`/zones/([^/]+)/instanceGroups/(.+)-grp$`)

// stems returns a node's name without each kind of suffix that clouds add to its group's.
func stems(node string) []string {
	return []string{node[:max(0, len(node)-6)], node[:max(0, strings.LastIndexByte(node, '-'))]}
}

// poolOf returns the pool that a group is, or is one zone of, or nil.
func (s *Set) poolOf(g object.NodeGroup, byStem map[string]*Pool) (pool *Pool, zone string) {
	if part := gkeGroup.FindStringSubmatch(g.Name); part != nil {
		// A zone that has no nodes at present has a name that differs from the others' only in a hash.
		return cmp.Or(byStem[part[2]], byStem[stems(part[2])[1]+"-*"]), part[1]
	}
	pool = cmp.Or(s.byName[g.Name], byStem[g.Name])
	for _, pattern := range groupNames {
		if part := pattern.FindStringSubmatch(g.Name); part != nil {
			pool = cmp.Or(pool, s.byName[part[1]])
		}
	}
	return pool, ""
}

// manage gives pools the maxima of their groups. A pool file's word comes first.
func (s *Set) manage(pools []*Pool) {
	byStem := map[string]*Pool{}
	for _, pool := range pools {
		for _, node := range pool.Nodes {
			names := stems(node.Name)
			for _, stem := range append(names, stems(names[1])[1]+"-*") {
				if other, taken := byStem[stem]; !taken || other == pool {
					byStem[stem] = pool
				} else {
					byStem[stem] = nil // it does not tell them apart
				}
			}
		}
	}
	matched := map[*Pool]bool{}
	unaccounted := len(s.Groups) == 0
	for _, g := range s.Groups {
		pool, zone := s.poolOf(g, byStem)
		if pool == nil {
			unaccounted = unaccounted || g.Target > 0
			if g.Target == 0 && g.Max > 0 {
				s.unseen = append(s.unseen, object.NodeGroup{Name: path.Base(g.Name), Max: g.Max})
			}
			continue
		}
		if matched[pool] = true; !pool.stated && pool.launcher == nil {
			pool.addGroup(g, zone)
		}
	}
	for _, pool := range pools {
		if !matched[pool] && !pool.stated && pool.launcher == nil && unaccounted && scalable(pool) {
			pool.Scaler, pool.unbounded = ClusterAutoscaler, true
		}
	}
}

func (p *Pool) addGroup(g object.NodeGroup, zone string) {
	if p.Max += g.Max; p.Max > 0 {
		p.Scaler = ClusterAutoscaler
	}
	if g.Stalled {
		p.doubt = fmt.Sprintf("cluster-autoscaler is passing over pool %s for now, as it is unhealthy or failed to grow", p.Name)
	}
	if zone == "" || len(p.shapes) == 0 {
		return
	}
	if p.zoneMax == nil {
		p.zoneMax = map[string]int{}
	}
	p.zoneMax[zone] += g.Max
	if shape := inZone(p.shapes, zone); !slices.Contains(p.shapes, shape) {
		p.shapes = append(p.shapes, shape)
	}
}

func runsAutoscaler(spec *v1.PodSpec) bool {
	for i := range spec.Containers {
		image := spec.Containers[i].Image
		if strings.HasPrefix(image[strings.LastIndexByte(image, '/')+1:], "cluster-autoscaler") {
			return true
		}
	}
	return false
}

// scalable leaves out the nodes that cluster-autoscaler cannot be managing.
func scalable(p *Pool) bool {
	if len(p.Nodes) == 0 {
		return false
	}
	node := p.Nodes[0]
	return p.Name != ungrouped && !IsControlPlane(node) && !IsFargate(node) && !isAutopilot(node) && node.Labels[karpenterPool] == "" && node.Labels[Label] == ""
}
