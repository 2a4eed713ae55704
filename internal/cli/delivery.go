package cli

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// deliveryFlags say how the manifests would be applied.
type deliveryFlags struct {
	release, selector     string
	prune, forceConflicts bool
}

func (in *inputs) addDeliveryFlags() {
	flags, d := in.cmd.Flags(), &in.delivery
	flags.StringVar(&d.release, "release", "", "the manifests are the whole of the Helm release, Argo CD application or Flux Kustomization of this `NAME`: what they lack goes")
	flags.BoolVar(&d.prune, "prune", false, "delete what matches -l and is not in the manifests, as kubectl apply does")
	flags.StringVarP(&d.selector, "selector", "l", "", "the label `SELECTOR` for --prune")
	flags.BoolVar(&d.forceConflicts, "force-conflicts", false, "a server-side apply takes the fields that others own")
}

// deliveryRequest refuses flags that contradict each other or name nothing.
func (in *inputs) deliveryRequest() (request delivery.Request, err error) {
	d, given := in.delivery, in.cmd.Flags().Changed
	request = delivery.Request{Release: d.release, ForceConflicts: d.forceConflicts}
	switch {
	case given("release") && d.release == "":
		return request, errors.New("--release is empty")
	case given("release") && d.prune:
		return request, errors.New("--release and --prune cannot be used together")
	case given("selector") && !d.prune:
		return request, errors.New("-l says what to prune, and needs --prune")
	case (given("release") || d.prune) && !in.hasManifests():
		return request, errors.New("--release and --prune need the manifests that stay\nhelp: name them with -f PATH or -k DIR")
	case !d.prune:
		return request, nil
	}
	if request.Selector, err = labels.Parse(d.selector); err != nil {
		return request, fmt.Errorf("-l: %w", err)
	} else if request.Selector.Empty() {
		return request, errors.New("--prune needs -l SELECTOR")
	}
	return request, nil
}

// prepareDelivery tells a World how the manifests would be applied.
func (in *inputs) prepareDelivery(w *sim.World, request delivery.Request, manifests []*object.Manifest) error {
	if in.noCluster {
		request.Release = "" // there is nothing to look it up in
	}
	warning, err := w.Deliver(request, manifests)
	if warning != "" {
		warn(in.cmd, warning)
	}
	return err
}

func (d deliveryFlags) addTo(c *commandLine) {
	c.add("--release", d.release)
	if d.prune {
		*c = append(*c, "--prune", "-l", d.selector)
	}
	if d.forceConflicts {
		*c = append(*c, "--force-conflicts")
	}
}
