package source

import (
	"regexp"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/object"
)

var (
	statusName    = regexp.MustCompile(`(?m)^\s*Name:\s+(\S+)`)
	statusSizes   = regexp.MustCompile(`cloudProviderTarget=(\d{1,9}) \(minSize=\d+, maxSize=(\d{1,9})\)`)
	statusStalled = regexp.MustCompile(`ScaleUp:\s+(Backoff|Unhealthy)`)
)

// readNodeGroups returns the groups in cluster-autoscaler's status, which is YAML
// from release 1.30 and text before. It returns none if it cannot read them all.
func readNodeGroups(text string) (groups []object.NodeGroup) {
	if strings.HasPrefix(strings.TrimSpace(text), "Cluster-autoscaler status") {
		sections := statusName.Split(text, -1)[1:]
		for i, name := range statusName.FindAllStringSubmatch(text, -1) {
			sizes := statusSizes.FindStringSubmatch(sections[i])
			if sizes == nil {
				return nil
			}
			target, _ := strconv.Atoi(sizes[1]) // the pattern has checked both
			most, _ := strconv.Atoi(sizes[2])
			groups = append(groups, object.NodeGroup{Name: name[1], Target: target, Max: most, Stalled: statusStalled.MatchString(sections[i])})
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
		groups = append(groups, object.NodeGroup{Name: g.Name, Target: g.Health.CloudProviderTarget, Max: g.Health.MaxSize, Stalled: g.ScaleUp.Status == "Backoff" || g.ScaleUp.Status == "Unhealthy"})
	}
	return groups
}
