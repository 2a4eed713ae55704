package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// ErrConfined is the failure of a user who may not list nodes, or the pods of every namespace.
var ErrConfined = errors.New("no answer is possible without them")

// ReadNamespace reads what a Role can show: the objects of one namespace, and its events, oldest first.
// It fails if it cannot list the pods. Any other kind that it may not list becomes a gap.
func ReadNamespace(ctx context.Context, live Live, namespace string) (*object.Snapshot, []object.Event, error) {
	l, err := newLister(live)
	if err != nil {
		return nil, nil, err
	}
	l.namespace = namespace
	var entries []entry
	unlisted := func(resource string) {
		gap := object.Gap{Resource: resource, Text: fmt.Sprintf("no permission to list %s in namespace %s", resource, namespace)}
		entries = append(entries, (&snapshotInfo{Unlisted: []object.Gap{gap}}).entry())
	}
	for _, k := range kinds {
		if !k.Namespaced || k.AddOn {
			continue
		}
		switch listed, err := l.list(ctx, k, 0); {
		case err == nil:
			entries = append(entries, listed...)
		case k.Resource == api.Pods || !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err):
			return nil, nil, fmt.Errorf("cannot list %s in namespace %s: %w", k, namespace, err)
		case apierrors.IsForbidden(err):
			unlisted(k.String())
		}
	}
	var list v1.EventList
	body, err := l.client.Get().AbsPath("/api/v1").Namespace(namespace).Resource("events").Do(ctx).Raw()
	if apierrors.IsForbidden(err) {
		unlisted("events")
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot list events in namespace %s: %w", namespace, err)
	} else if json.Unmarshal(body, &list) != nil { // whose error could quote a message
		return nil, nil, fmt.Errorf("the server's list of events in namespace %s is malformed", namespace)
	}
	return assemble(entries), reduceEvents(list.Items), nil
}

var signals = map[string]object.Signal{
	"FailedCreate": object.Refused, "TriggeredScaleUp": object.ScaleUpTriggered, "NotTriggerScaleUp": object.ScaleUpRefused,
	"ProvisioningFailed": object.ProvisioningFailed, "FailedBinding": object.NoVolumeToBind,
}

// refusal matches from the start of a message, through words that only the controller and the server write, so that no value of a pod can pass for the name.
func refusal(words string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:\(combined from similar events\): )?(?:Error creating: |[cC]reate Pod \S+ in StatefulSet \S+ failed error: )(?:pods "[^"]*" is forbidden: )?` + words)
}

var refusals = map[object.Signal]*regexp.Regexp{
	object.RefusedByQuota:       refusal(`(?:exceeded|failed) quota: ([a-z0-9.-]+)`),
	object.RefusedByWebhook:     refusal(`(?:admission|Internal error occurred: failed calling) webhook "([a-z0-9.-]+)"`),
	object.RefusedByPolicy:      refusal(`ValidatingAdmissionPolicy '([a-z0-9.-]+)'`),
	object.RefusedByPodSecurity: refusal(`violates PodSecurity "([a-z0-9.:]+)"`),
	object.RefusedForAccount:    refusal(`error looking up service account [a-z0-9-]+/([a-z0-9.-]+)`),
}

func reduceEvents(all []v1.Event) (events []object.Event) {
	slices.SortStableFunc(all, func(a, b v1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for i := range all {
		e := object.Event{Kind: all[i].InvolvedObject.Kind, Name: all[i].InvolvedObject.Name, Signal: signals[all[i].Reason]}
		if e.Signal == object.Refused {
			for signal, pattern := range refusals {
				if m := pattern.FindStringSubmatch(all[i].Message); m != nil {
					e.Signal, e.By = signal, m[1]
				}
			}
		}
		if e.Signal != 0 {
			events = append(events, e)
		}
	}
	return events
}
