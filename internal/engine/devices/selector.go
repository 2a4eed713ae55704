package devices

import (
	"context"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A selector is one CEL expression, and what it has said of each device.
type selector struct {
	program  cel.CompilationResult
	byDevice []match
	// Devices that are alike in all that it reads share one evaluation, whatever their serial numbers.
	byLook   map[string]match
	reads    []int32 // the names of facts
	readsAll bool
}

type match uint8

const (
	untried match = iota
	matched
	unmatched
	broken // the expression does not compile, or fails on this device
)

func (x *Index) programs() *cel.Cache {
	if x.compiler == nil { // this takes milliseconds
		x.compiler = cel.NewCache(maxDemands, cel.Features{EnableConsumableCapacity: x.features.ConsumableCapacity})
	}
	return x.compiler
}

func (x *Index) compile(list []resourcev1.DeviceSelector) []*selector {
	compiled := make([]*selector, len(list))
	for i, s := range list {
		expression := ""
		if s.CEL != nil {
			expression = s.CEL.Expression
		}
		if x.selectors[expression] == nil {
			s := &selector{program: x.programs().GetOrCompile(expression), byLook: map[string]match{}}
			x.findReads(s)
			x.selectors[expression] = s
		}
		compiled[i] = x.selectors[expression]
	}
	return compiled
}

// findReads lists the names in each device.attributes["domain"].name, and likewise for capacity.
// After any other use of those maps, the expression might read anything.
func (x *Index) findReads(s *selector) {
	if s.program.Error != nil {
		return
	}
	parsed, _ := s.program.Environment.Parse(s.program.Expression) // it has compiled
	for _, e := range ast.MatchDescendants(ast.NavigateAST(parsed.NativeRep()), ast.KindMatcher(ast.IdentKind)) {
		if strings.TrimPrefix(e.AsIdent(), ".") != "device" {
			continue
		}
		switch path := pathFrom(e); {
		case len(path) >= 3:
			s.reads = append(s.reads, x.factName(path[0], "", path[1]+"/"+path[2]))
		case len(path) == 0 || path[0] == "attributes" || path[0] == "capacity":
			s.readsAll = true
		}
	}
}

// pathFrom returns the fields and constant keys that are applied to an expression in turn.
func pathFrom(e ast.NavigableExpr) (path []string) {
	for parent, ok := e.Parent(); ok; parent, ok = e.Parent() {
		switch call := parent.AsCall(); {
		case parent.Kind() == ast.SelectKind:
			path = append(path, parent.AsSelect().FieldName())
		case call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex || call.FunctionName() == operators.OptSelect:
			key := call.Args()[1]
			if key.Kind() != ast.LiteralKind {
				return path
			}
			name, _ := key.AsLiteral().Value().(string)
			path = append(path, name)
		default:
			return path
		}
		e = parent
	}
	return path
}

// firstMiss returns the place of the first selector that does not match a device, and what it said.
func firstMiss(selectors []*selector, d *device) (int, match) {
	for i, s := range selectors {
		if d.number >= len(s.byDevice) || s.byDevice[d.number] == untried {
			s.learn(d)
		}
		if m := s.byDevice[d.number]; m != matched {
			return i, m
		}
	}
	return len(selectors), matched
}

func (s *selector) learn(d *device) {
	look := appendFlag(appendText(make([]byte, 0, 128), d.group.pool.driver), d.shareable)
	for _, name := range s.reads {
		look = appendNumber(look, int(d.valueOf(name)))
	}
	for i := 0; s.readsAll && i < len(d.facts); i++ {
		look = appendNumber(appendNumber(look, int(d.facts[i].name)), int(d.facts[i].value))
	}
	m := s.byLook[string(look)]
	if m == untried {
		m, _ = s.evaluate(d)
		s.byLook[string(look)] = m
	}
	s.byDevice = nodeset.Extend(s.byDevice, d.number+1)
	s.byDevice[d.number] = m
}

func (s *selector) evaluate(d *device) (match, error) {
	if s.program.Error != nil {
		return broken, s.program.Error
	}
	input := cel.Device{Driver: d.group.pool.driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity}
	switch matches, _, err := s.program.DeviceMatches(context.Background(), input); {
	case err != nil:
		return broken, err
	case matches:
		return matched, nil
	}
	return unmatched, nil
}
