package acceptance

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func TestIncidentsFromFiles(t *testing.T) {
	for _, incident := range fixture.Incidents(t) {
		t.Run(incident.Name, func(t *testing.T) { checkIncident(t, incident, "--snapshot", incident.Cluster) })
	}
}

func TestIncidentsFromControlPlane(t *testing.T) {
	c := kubetest.New(t)
	for _, incident := range fixture.Incidents(t) {
		t.Run(incident.Name, func(t *testing.T) {
			kubetest.Must(t, c.Wipe(t.Context()))
			kubetest.Must(t, c.Load(t.Context(), fixture.Read(t, incident.Cluster)...))
			t.Run("live", func(t *testing.T) { checkIncident(t, incident, "--kubeconfig", c.Kubeconfig) })
			t.Run("snapshot", func(t *testing.T) { checkIncident(t, incident, "--snapshot", berthSnapshot(t, c)) })
		})
	}
}

func checkIncident(t *testing.T, incident fixture.Incident, cluster ...string) {
	r, exit := berthPlan(t, append(cluster, "-f", incident.Workload)...)
	var messages []string
	for _, pod := range r.Pods {
		if pod.Status == "pending" {
			reasons, _ := splitMessage(pod.Message)
			messages = append(messages, reasons)
		}
	}
	slices.Sort(messages)
	if len(messages) != incident.Pending || r.Summary.Pending != incident.Pending ||
		!slices.Equal(slices.Compact(slices.Clone(messages)), slices.Sorted(slices.Values(incident.Messages))) {
		t.Errorf("berth has %d pending with %q\nthe cluster had %d with %q", r.Summary.Pending, messages, incident.Pending, incident.Messages)
	}
	if want := min(incident.Pending, 1); exit != want {
		t.Errorf("exit status %d, want %d", exit, want)
	}
}
