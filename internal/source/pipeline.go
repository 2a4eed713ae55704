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

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	batchBytes    = 256 << 10
	batchPieces   = 1024
	pieceOverhead = 256     // bytes, roughly
	hugeBatch     = 4 << 20 // bytes past which a batch is decoded alone, and its buffers are let go
	maxWorkers    = 8       // one cutter keeps no more busy
	maxFaults     = 10      // reported from one input
	maxNesting    = 10      // of lists in lists
)

// A decoder turns objects into values of type T. Each has one goroutine at a time.
type decoder[T any] interface {
	// accepts reports whether JSON may be decoded as it is. If not, it is read as YAML.
	accepts(json []byte) bool
	// decode appends to dst what o stands for, if anything.
	decode(dst []T, o *item) ([]T, []*Error)
}

// A pipeline decodes the pieces of its streams in parallel, and keeps their order.
type pipeline[T any] struct {
	idle chan *worker[T]
	// retains says that decoded values point into the input, so its buffers cannot be used again.
	retains bool
	*input
	spare chan *batch
}

// An input is all that one flag names.
type input struct {
	// cluster says that it is a dump: large, and in folders that go deep and hold other things too.
	cluster bool
	budget  *budget
}

type worker[T any] struct {
	decoder[T]
	*input
	json   []byte
	types  typeReader
	object item
}

// newPipeline returns one for files that people write.
func newPipeline[T any](newDecoder func() decoder[T], retains bool) *pipeline[T] {
	return newPipelineFor(&input{budget: newBudget(maxManifestText)}, newDecoder, retains)
}

func newPipelineFor[T any](in *input, newDecoder func() decoder[T], retains bool) *pipeline[T] {
	// With one to spare, a core that finishes a batch finds the next one cut already.
	workers := min(runtime.GOMAXPROCS(0)+1, maxWorkers)
	p := &pipeline[T]{idle: make(chan *worker[T], workers), retains: retains, input: in}
	p.spare = make(chan *batch, cap(p.idle)+1)
	for range cap(p.idle) {
		p.idle <- &worker[T]{decoder: newDecoder(), input: in}
	}
	return p
}

type batch struct {
	text   []byte
	pieces []piece
}

func (p *pipeline[T]) newBatch() *batch {
	select {
	case b := <-p.spare:
		return b
	default:
		return new(batch)
	}
}

// A result is what came of a batch, or of a whole stream. The values of a stream are those of its batches, which saves joining them.
type result[T any] struct {
	values   []T
	warnings []string
	faults   []*Error
	lists    []*list // the first, if there is any
	over     error   // the limit on the whole input that was passed
	waiting  *batch  // set if its items need the type that their list has yet to state
}

// read decodes one stream. Its error is for a stream that could not be read to its end.
func (p *pipeline[T]) read(in io.Reader, name string) (result[[]T], error) {
	var (
		results []*result[T]
		running sync.WaitGroup
		faults  atomic.Int64
		current = p.newBatch()
	)
	start := func(b *batch, r *result[T], listsEnded bool) {
		w, huge := <-p.idle, len(b.text) > hugeBatch
		running.Go(func() {
			*r = w.run(b, listsEnded)
			faults.Add(int64(len(r.faults)))
			if r.over != nil {
				faults.Add(maxFaults)
			}
			if huge {
				w.json, w.types, w.object = nil, typeReader{}, item{}
			} else if r.waiting == nil && !p.retains {
				b.text, b.pieces = b.text[:0], b.pieces[:0]
				select {
				case p.spare <- b:
				default:
				}
			}
			p.idle <- w
		})
		if huge {
			running.Wait()
		}
	}
	flush := func() {
		results = append(results, new(result[T]))
		start(current, results[len(results)-1], false)
	}

	c := cutter{in: charged{in, p.budget.text}, at: object.Origin{File: name, Line: 1}, budget: p.budget}
	c.emit = func(text []byte, at object.Origin, isJSON bool, from *list) bool {
		offset := len(current.text)
		if len(results) > 0 || offset > batchBytes/16 { // the stream is no small file
			current.text = slices.Grow(current.text, max(0, batchBytes+batchBytes/8-offset))
		}
		current.text = append(current.text, text...)
		current.pieces = append(current.pieces, piece{Origin: at, text: current.text[offset:], isJSON: isJSON, list: from})
		if len(current.text) >= batchBytes || len(current.pieces) == batchPieces {
			flush()
			current = p.newBatch()
		}
		return faults.Load() < maxFaults
	}
	err := c.run()
	flush()
	running.Wait()
	ended := faults.Load() < maxFaults
	for _, r := range results {
		if r.waiting != nil && err == nil && ended {
			start(r.waiting, r, true)
		}
	}
	running.Wait()

	var all result[[]T]
	if c.first != nil {
		all.lists = []*list{c.first}
	}
	for _, r := range results {
		if r.over != nil {
			return all, r.over
		}
		if len(r.values) > 0 {
			all.values = append(all.values, r.values)
		}
		all.warnings = append(all.warnings, r.warnings...)
		all.faults = append(all.faults, r.faults...)
	}
	if fault, ok := errors.AsType[*Error](err); ok {
		all.faults, err = append(all.faults, fault), nil
	}
	return all, err
}

func (w *worker[T]) run(b *batch, listsEnded bool) (r result[T]) {
	r.values = make([]T, 0, len(b.pieces))
	for i := 0; i < len(b.pieces) && len(r.faults) < maxFaults && r.over == nil; i++ {
		p := &b.pieces[i]
		text, sound := p.text, len(r.faults)
		if !p.isJSON || !w.accepts(text) {
			converted, warnings, fault := p.toJSON(w.json[:0])
			if fault != nil {
				fault.clutter = p.list == nil && !mentionsObjects(p.text)
				r.faults = append(r.faults, fault)
				p.diagnose(r.faults[sound:])
				continue
			}
			if r.over = w.budget.aliased.spend(max(len(converted)-freeGrowth*len(text), 0)); r.over != nil {
				break
			}
			text, w.json = converted, converted
			r.warnings = append(r.warnings, warnings...)
		}

		if len(text) > maxPieceValues && countValues(text) > maxPieceValues {
			r.faults = append(r.faults, &Error{Origin: p.start(), Cause: "this document is over the limit of " + words.Number(maxPieceValues) + " values"})
			continue
		}

		var t typeMeta
		if p.list != nil {
			t = p.list.before
		}
		if t.kind == "" {
			t = w.types.typeOf(text)
		}
		if t.kind == "" && p.list != nil && !isEmpty(text) {
			if !listsEnded {
				return result[T]{waiting: b, over: w.budget.held.spend(len(b.text) + len(b.pieces)*pieceOverhead)}
			}
			t = typeOf(p.list.envelope).ofItems()
		}
		w.visit(&r, item{typeMeta: t, json: text, piece: p})
		p.diagnose(r.faults[sound:])
	}
	return r
}

func isEmpty(json []byte) bool { return string(json) == "null" || string(json) == "{}" }

// visit decodes an object, or each item if it is a list that was not cut.
func (w *worker[T]) visit(r *result[T], o item) {
	switch {
	case isEmpty(o.json):
	case o.kind == "" || o.apiVersion == "" || strings.HasPrefix(o.apiVersion, kustomizeGroup) || strings.HasPrefix(o.kind, sopsMark):
		r.faults = append(r.faults, notAnObject(&o))
	case o.kind == "List" || strings.HasSuffix(o.kind, "List") && rawjson.Get(o.json, "items") != nil:
		items, err := rawjson.Elements(rawjson.Get(o.json, "items"))
		if err != nil || strings.Count(o.path, "items") == maxNesting {
			r.faults = append(r.faults, o.fault("items", fmt.Sprintf("items: must be a list of objects, nested at most %d deep", maxNesting), ""))
			return
		}
		r.over = w.budget.documents.spend(len(items))
		for i := 0; i < len(items) && len(r.faults) < maxFaults && r.over == nil; i++ {
			item := item{typeMeta: typeOf(items[i]), json: items[i], piece: o.piece, path: fmt.Sprintf("%s.items[%d]", o.path, i)}
			if item.kind == "" {
				item.typeMeta = o.ofItems()
			}
			w.visit(r, item)
		}
	default:
		if !w.cluster { // a cluster's objects are charged once they are reduced
			if err := w.budget.admit(o.json, 0); err != nil {
				r.faults = append(r.faults, o.fault("", err.Error(), ""))
				return
			}
		}
		var faults []*Error
		w.object = o
		r.values, faults = w.decode(r.values, &w.object)
		r.faults = append(r.faults, faults...)
	}
}
