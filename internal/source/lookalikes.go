package source

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// This file names what people give in place of Kubernetes objects.

// otherFormats are told by what a document has at an offset.
var otherFormats = []struct {
	offset      int
	marks       []string
	cause, help string
}{
	{257, []string{"ustar\x00", "ustar  \x00"}, "this is a tar archive", "unpack it and name the folder; render a packaged chart with helm template"},
	{0, []string{"PK\x03\x04"}, "this is a zip archive", "unpack it and name the folder"},
	{0, []string{"==== START logs for "}, "this is the output of kubectl cluster-info dump, which has logs among the objects", "dump with --all-namespaces --output-directory FOLDER, and give that folder to --snapshot"},
	{0, []string{"diff -u -N "}, "this is the output of kubectl diff", "give berth the manifests that you gave kubectl"},
}

// headLength covers every mark, and the lines in which Helm describes a release.
const headLength = 512

// otherFormat returns a fault if the document that starts with head is in a format that berth does not read.
func otherFormat(head []byte) *Error {
	for _, f := range otherFormats {
		for _, mark := range f.marks {
			if end := f.offset + len(mark); end <= len(head) && string(head[f.offset:end]) == mark {
				return &Error{Cause: f.cause, Help: f.help}
			}
		}
	}
	head, _, _ = bytes.Cut(head, []byte("\n---"))
	if bytes.Contains(head, []byte("\nLAST DEPLOYED: ")) {
		return &Error{Cause: "this is the output of helm install or upgrade --dry-run", Help: "render the chart with: helm template NAME CHART"}
	}
	return nil
}

// sopsMark starts each value that SOPS has encrypted.
const sopsMark = "ENC[AES256_GCM,"

// diagnose gives the faults of a piece their deeper cause, if it has one.
func (p *piece) diagnose(faults []*Error) {
	if len(faults) == 0 {
		return
	}
	encrypted := bytes.Contains(p.text, []byte(sopsMark))
	at := p.Line
	for line := range bytes.Lines(p.text) {
		for _, fault := range faults {
			if fault.Line == at && bytes.Contains(line, []byte("${")) {
				fault.Help = "this line holds a ${VARIABLE} that was never replaced: run envsubst, or whatever fills it in, first"
			}
		}
		at++
	}
	for _, fault := range faults {
		if encrypted {
			fault.Cause, fault.Help = "this is encrypted with SOPS", "decrypt it with sops -d, or leave it out: berth needs no Secret"
		}
	}
}

// mentionsObjects reports whether text that does not parse may have been meant to hold Kubernetes objects.
func mentionsObjects(text []byte) bool {
	return slices.ContainsFunc([]string{"apiVersion", "metadata", "items"}, func(key string) bool { return bytes.Contains(text, []byte(key)) })
}

// bearsOnPlacement reports whether an object that states no type has the fields of a pod, a workload, a budget, a node or a volume.
func bearsOnPlacement(object []byte) bool {
	paths := []string{"spec.containers", "spec.template", "spec.jobTemplate", "spec.selector", "spec.accessModes", "spec.hard", "status.allocatable"}
	return slices.ContainsFunc(paths, func(path string) bool { return rawjson.Get(object, strings.Split(path, ".")...) != nil })
}

func isKustomizationFile(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

// notAnObject says what a document is instead.
func notAnObject(o *item) *Error {
	has := func(name string) bool { return rawjson.Get(o.json, name) != nil }
	switch {
	case strings.HasPrefix(o.apiVersion, kustomizeGroup), isKustomizationFile(o.piece.File) && !has("metadata"):
		// Its files alone are not what would be applied.
		return o.fault("", "this is a kustomization", "give its folder to -k, or build it first with kubectl kustomize")
	case strings.HasPrefix(o.kind, sopsMark):
		return &Error{Origin: o.locate("")} // for diagnose to word
	case strings.HasPrefix(o.apiVersion, ownGroup+"/"): // berth's own kinds need no metadata
		return o.fault("", "kind is missing", "")
	case o.kind != "" && (has("metadata") || has("pools") || has("policies")):
		return o.fault("", "apiVersion is missing", "")
	case has("metadata") && (has("apiVersion") || has("spec")):
		fault := o.fault("", "kind is missing", "")
		fault.clutter = !has("apiVersion") && !bearsOnPlacement(o.json)
		return fault
	case o.json[0] == '[' && bearsOnPlacement(o.json[rawjson.SkipSpace(o.json, 1):]):
		return o.fault("", "this is a bare list of objects", "put them under the items of a List")
	}
	fault := o.fault("", "this is not a Kubernetes object: it needs apiVersion, kind and metadata", "")
	fault.foreign = true
	return fault
}

const kustomizeGroup = "kustomize.config.k8s.io/"
