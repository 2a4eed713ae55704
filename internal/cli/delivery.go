package cli

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth"
)

// deliveryFlags say how the manifests would be applied.
type deliveryFlags struct {
	release, selector     string
	prune, forceConflicts bool
}

func (in *inputs) addDeliveryFlags() {
	flags, d := in.cmd.Flags(), &in.delivery
	flags.StringVar(&d.release, "release", "", "delete what the Helm, Argo CD or Flux release of this `NAME` has, and the manifests lack")
	flags.BoolVar(&d.prune, "prune", false, "delete what matches -l and is not in the manifests, as kubectl apply does")
	flags.StringVarP(&d.selector, "selector", "l", "", "the label `SELECTOR` for --prune")
	flags.BoolVar(&d.forceConflicts, "force-conflicts", false, "a server-side apply takes the fields that others own")
}

// deliveryRequest refuses flags that contradict each other or name nothing.
func (in *inputs) deliveryRequest() (request berth.Delivery, err error) {
	d, given := in.delivery, in.cmd.Flags().Changed
	request = berth.Delivery{Release: d.release, ForceConflicts: d.forceConflicts}
	switch {
	case given("release") && d.prune:
		return request, errors.New("--release and --prune cannot be used together")
	case given("selector") && !d.prune:
		return request, errors.New("-l says what to prune, and needs --prune")
	case (given("release") || d.prune) && !in.hasManifests():
		return request, errors.New("--release and --prune need the manifests that stay\nhelp: name them with -f PATH or -k DIR")
	case !d.prune:
		return request, nil
	}
	if request.Prune, err = labels.Parse(d.selector); err != nil {
		return request, fmt.Errorf("-l: %w", err)
	} else if request.Prune.Empty() {
		return request, errors.New("--prune needs -l SELECTOR")
	}
	return request, nil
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
