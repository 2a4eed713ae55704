package source

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

const (
	batchBytes = 128 << 10
	maxWorkers = 8  // one cutter keeps no more busy
	maxFaults  = 10 // reported from one input
	maxNesting = 10 // of lists in lists
)

// A decoder turns objects into values of type T. Each has one goroutine at a time.
type decoder[T any] interface {
	// accepts reports whether JSON may be decoded as it is. If not, it is read as YAML.
	accepts(json []byte) bool
	// decode appends to dst what o stands for, if anything.
	decode(dst []T, o *object) ([]T, []*Error)
}

// A pipeline decodes the pieces of its streams in parallel, and keeps their order.
type pipeline[T any] struct {
	idle chan *worker[T]
	// retains says that decoded values point into the input, so its buffers cannot be used again.
	retains bool
	spare   sync.Pool
}

type worker[T any] struct {
	decoder[T]
	json   []byte
	object object
}

func newPipeline[T any](newDecoder func() decoder[T], retains bool) *pipeline[T] {
	p := &pipeline[T]{idle: make(chan *worker[T], min(runtime.GOMAXPROCS(0), maxWorkers)), retains: retains}
	p.spare.New = func() any { return new(batch) }
	for range cap(p.idle) {
		p.idle <- &worker[T]{decoder: newDecoder()}
	}
	return p
}

type batch struct {
	text   []byte
	pieces []piece
}

// A result is what came of a batch, or of a whole stream.
type result[T any] struct {
	values   []T
	warnings []string
	faults   []*Error
	lists    []*list
	waiting  *batch // set if its items need the type that their list has yet to state
}

// read decodes one stream. Its error is for a stream that could not be read to its end.
func (p *pipeline[T]) read(in io.Reader, name string) (result[T], error) {
	var (
		results []*result[T]
		running sync.WaitGroup
		faults  atomic.Int64
		current = p.spare.Get().(*batch)
	)
	start := func(b *batch, r *result[T], listsEnded bool) {
		w := <-p.idle
		running.Go(func() {
			*r = w.run(b, listsEnded)
			faults.Add(int64(len(r.faults)))
			if r.waiting == nil && !p.retains {
				b.text, b.pieces = b.text[:0], b.pieces[:0]
				p.spare.Put(b)
			}
			p.idle <- w
		})
	}
	flush := func() {
		results = append(results, new(result[T]))
		start(current, results[len(results)-1], false)
	}

	c := cutter{in: in, at: Origin{File: name, Line: 1}}
	c.emit = func(text []byte, at Origin, isJSON bool, from *list) bool {
		offset := len(current.text)
		current.text = append(current.text, text...)
		current.pieces = append(current.pieces, piece{Origin: at, text: current.text[offset:], isJSON: isJSON, list: from})
		if len(current.text) >= batchBytes {
			flush()
			current = p.spare.Get().(*batch)
		}
		return faults.Load() < maxFaults
	}
	err := c.run()
	flush()
	running.Wait()
	for _, r := range results {
		if r.waiting != nil && err == nil {
			start(r.waiting, r, true)
		}
	}
	running.Wait()

	all := result[T]{lists: c.lists}
	count := 0
	for _, r := range results {
		count += len(r.values)
	}
	all.values = slices.Grow(all.values, count)
	for _, r := range results {
		all.values = append(all.values, r.values...)
		all.warnings = append(all.warnings, r.warnings...)
		all.faults = append(all.faults, r.faults...)
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		all.faults, err = append(all.faults, fault), nil
	}
	return all, err
}

func joinFaults(faults []*Error) error {
	var errs []error
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		errs = append(errs, fault)
	}
	return errors.Join(errs...)
}

func (w *worker[T]) run(b *batch, listsEnded bool) (r result[T]) {
	r.values = make([]T, 0, len(b.pieces))
	for i := 0; i < len(b.pieces) && len(r.faults) < maxFaults; i++ {
		p := &b.pieces[i]
		text := p.text
		if !p.isJSON || !w.accepts(text) {
			converted, warnings, fault := p.toJSON(w.json[:0])
			if fault != nil {
				r.faults = append(r.faults, fault)
				continue
			}
			text, w.json = converted, converted
			r.warnings = append(r.warnings, warnings...)
		}

		var t typeMeta
		if p.list != nil {
			t = p.list.before
		}
		if t.kind == "" {
			t = typeOf(text)
		}
		if t.kind == "" && p.list != nil {
			if !listsEnded {
				return result[T]{waiting: b}
			}
			t = typeOf(p.list.envelope).ofItems()
		}
		w.visit(&r, object{typeMeta: t, json: text, piece: p})
	}
	return r
}

// visit decodes an object, or each item if it is a list that was not cut.
func (w *worker[T]) visit(r *result[T], o object) {
	switch {
	case string(o.json) == "null" || string(o.json) == "{}":
	case o.kind == "" || o.apiVersion == "" || strings.HasPrefix(o.apiVersion, "kustomize.config.k8s.io/"):
		r.faults = append(r.faults, notAnObject(&o))
	case o.kind == "List" || strings.HasSuffix(o.kind, "List") && rawjson.Get(o.json, "items") != nil:
		items, err := rawjson.Elements(rawjson.Get(o.json, "items"))
		if err != nil || strings.Count(o.path, "items") == maxNesting {
			r.faults = append(r.faults, o.fault("items", fmt.Sprintf("items: must be a list of objects, nested at most %d deep", maxNesting), ""))
			return
		}
		for i := 0; i < len(items) && len(r.faults) < maxFaults; i++ {
			item := object{typeMeta: typeOf(items[i]), json: items[i], piece: o.piece, path: fmt.Sprintf("%s.items[%d]", o.path, i)}
			if item.kind == "" {
				item.typeMeta = o.ofItems()
			}
			w.visit(r, item)
		}
	default:
		var faults []*Error
		w.object = o
		r.values, faults = w.decode(r.values, &w.object)
		r.faults = append(r.faults, faults...)
	}
}

func notAnObject(o *object) *Error {
	has := func(name string) bool { return rawjson.Get(o.json, name) != nil }
	var fault *Error
	switch {
	case o.kind != "" && o.apiVersion != "":
		fault = o.fault("", "this is a kustomization", "give its folder to -k")
	case o.kind != "" && has("metadata"):
		return o.fault("", "apiVersion is missing", "")
	case has("metadata") && (has("apiVersion") || has("spec")):
		return o.fault("", "kind is missing", "")
	default:
		fault = o.fault("", "this is not a Kubernetes object: it needs apiVersion, kind and metadata", "")
	}
	fault.foreign = true
	return fault
}
