package pools

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// expendableBelow is cluster-autoscaler's default: a pod of lower priority causes no scale-up.
const expendableBelow = -10

// A Group is a node group as cluster-autoscaler's status lists it.
type Group struct {
	Name   string `json:"name"`
	Target int    `json:"target"` // its nodes, with those on their way
	Max    int    `json:"max"`
	// Stalled is set while cluster-autoscaler backs off from it, or finds it unhealthy.
	Stalled bool `json:"stalled,omitempty"`
}

var (
	statusName    = regexp.MustCompile(`(?m)^\s*Name:\s+(\S+)`)
	statusSizes   = regexp.MustCompile(`cloudProviderTarget=(\d{1,9}) \(minSize=\d+, maxSize=(\d{1,9})\)`)
	statusStalled = regexp.MustCompile(`ScaleUp:\s+(Backoff|Unhealthy)`)
)

// ReadStatus returns the groups in cluster-autoscaler's status, which is YAML
// from release 1.30 and text before. It returns none if it cannot read them all.
func ReadStatus(text string) (groups []Group) {
	if strings.HasPrefix(strings.TrimSpace(text), "Cluster-autoscaler status") {
		sections := statusName.Split(text, -1)[1:]
		for i, name := range statusName.FindAllStringSubmatch(text, -1) {
			sizes := statusSizes.FindStringSubmatch(sections[i])
			if sizes == nil {
				return nil
			}
			target, _ := strconv.Atoi(sizes[1]) // the pattern has checked both
			most, _ := strconv.Atoi(sizes[2])
			groups = append(groups, Group{name[1], target, most, statusStalled.MatchString(sections[i])})
		}
		return groups
	}
	var status struct {
		NodeGroups []struct {
			Name    string
			Health  struct{ CloudProviderTarget, MaxSize int }
			ScaleUp struct{ Status string }
		}
	}
	if yaml.Unmarshal([]byte(text), &status) != nil {
		return nil
	}
	for _, g := range status.NodeGroups {
		groups = append(groups, Group{g.Name, g.Health.CloudProviderTarget, g.Health.MaxSize, g.ScaleUp.Status == "Backoff" || g.ScaleUp.Status == "Unhealthy"})
	}
	return groups
}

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
func (s *Set) poolOf(g Group, byStem map[string]*Pool) (pool *Pool, zone string) {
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
				s.unseen = append(s.unseen, Group{Name: path.Base(g.Name), Max: g.Max})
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

func (p *Pool) addGroup(g Group, zone string) {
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
