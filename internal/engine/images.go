package engine

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/scoresum"
	"github.com/berth-scheduler/berth/internal/release"
)

// An image is one name that nodes list among the images that they hold.
type image struct {
	nodes sparse
	// Every size reported, with how often. Nodes can disagree, and taking the
	// largest keeps the score independent of the order in which they came.
	sizes []imageSize
}

type imageSize struct {
	bytes int64
	nodes int
}

func sameImage(a, b v1.ContainerImage) bool {
	return a.SizeBytes == b.SizeBytes && slices.Equal(a.Names, b.Names)
}

func (c *Cluster) addImages(id nodeID, held []v1.ContainerImage) {
	for _, entry := range held {
		for _, name := range entry.Names {
			img := ensure(&c.images, name)
			img.nodes.Add(id)
			img.countSize(entry.SizeBytes, +1)
		}
	}
}

func (c *Cluster) removeImages(id nodeID, held []v1.ContainerImage) {
	for _, entry := range held {
		for _, name := range entry.Names {
			img := c.images[name]
			img.nodes.Remove(id)
			if img.countSize(entry.SizeBytes, -1); len(img.sizes) == 0 {
				delete(c.images, name)
			}
		}
	}
}

func (img *image) countSize(bytes int64, sign int) {
	i := 0
	for i < len(img.sizes) && img.sizes[i].bytes > bytes {
		i++
	}
	if i == len(img.sizes) || img.sizes[i].bytes != bytes {
		img.sizes = slices.Insert(img.sizes, i, imageSize{bytes: bytes})
	}
	if img.sizes[i].nodes += sign; img.sizes[i].nodes == 0 {
		img.sizes = slices.Delete(img.sizes, i, i+1)
	}
}

func (cy *cycle) scoreImages(p *scoresum.Partition) bool {
	const smallest, largestPerContainer = 23 << 20, 1000 << 20
	if len(cy.images) == 0 {
		p.Flat(0)
		return true
	}
	add := func(name string) {
		if strings.LastIndexByte(name, ':') <= strings.LastIndexByte(name, '/') {
			name += ":latest"
		}
		if img := cy.images[name]; img != nil {
			prevalence := float64(img.nodes.Count) / float64(cy.size)
			p.Add(img.nodes, float64(int64(float64(img.sizes[0].bytes)*prevalence)))
		}
	}
	spec, count := &cy.pod.Spec, 0
	for _, containers := range [...][]v1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			add(containers[i].Image)
			count++
		}
	}
	for i := range spec.Volumes {
		if source := spec.Volumes[i].Image; source != nil && cy.has(release.ImageVolumesScore) {
			if add(source.Reference); cy.has(release.ImageVolumesCount) {
				count++
			}
		}
	}
	largest := largestPerContainer * float64(max(count, 1))
	p.Normalise(func(raw float64, _ scoresum.Span) int64 {
		return scoresum.Share(min(max(raw, smallest), largest)-smallest, largest-smallest)
	})
	return true
}
