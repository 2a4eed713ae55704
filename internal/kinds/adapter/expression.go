package adapter

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	celast "github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Limits on what an adapter may make of one resource.
const (
	maxCost = 1_000_000  // of one expression, in CEL's units
	maxWork = 20_000_000 // all costs, and the sizes of all values
	maxSets = 5_000
)

// An expression is a list of alternatives, "a ?? b", of which the first that gives anything counts.
type expression []alternative

// An alternative that only names a field is followed without CEL, which is quicker and keeps the value's origin.
type alternative struct {
	variable string
	field    path
	program  cel.Program
	reads    []path // each starts with a variable
}

var (
	plainPath = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*|\['[^'\\]+'\])*$`)
	pathStep  = regexp.MustCompile(`'[^']+'|\w+`)
)

// compile does its work once for each text.
func (a *Adapter) compile(text string) (expression, error) {
	once, known := a.expressions.Load(text)
	if !known {
		once, _ = a.expressions.LoadOrStore(text, sync.OnceValues(func() (expression, error) { return a.newExpression(text) }))
	}
	return once.(func() (expression, error))()
}

func (a *Adapter) newExpression(text string) (e expression, _ error) {
	for text := range strings.SplitSeq(text, "??") {
		text = strings.TrimSpace(text)
		if plainPath.MatchString(text) && !slices.Contains([]string{"true", "false", "null"}, text) {
			steps := pathStep.FindAllString(text, -1)
			for i, step := range steps {
				steps[i] = strings.Trim(step, "'")
			}
			e = append(e, alternative{variable: steps[0], field: steps[1:], reads: []path{steps}})
			continue
		}
		env, err := a.env()
		if err != nil {
			return nil, err
		}
		ast, issues := env.Compile(text)
		if issues.Err() != nil {
			return nil, errors.New(strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
		}
		program, err := env.Program(ast, cel.CostLimit(maxCost))
		if err != nil {
			return nil, err
		}
		e = append(e, alternative{program: program, reads: readsOf(ast)})
	}
	return e, nil
}

// readsOf finds the chains of fields in an expression, such as spec.pool.size.
func readsOf(compiled *cel.Ast) (reads []path) {
	for _, e := range celast.MatchDescendants(celast.NavigateAST(compiled.NativeRep()), celast.KindMatcher(celast.IdentKind)) {
		read := path{e.AsIdent()}
		for outer, ok := e.Parent(); ok && outer.Kind() == celast.SelectKind; outer, ok = outer.Parent() {
			read = append(read, outer.AsSelect().FieldName())
		}
		reads = append(reads, read)
	}
	return reads
}

// resourceVariables are those that every expression has.
var resourceVariables = []string{"name", "metadata", "spec", "status"}

// variables lists all that its expressions may use, some only within their loops.
func (a *Adapter) variables() []string {
	names := slices.Concat(resourceVariables, slices.Collect(maps.Keys(a.spec.Let)), slices.Collect(maps.Keys(a.spec.Related)))
	var visit func(template any)
	visit = func(template any) {
		switch t := template.(type) {
		case []any:
			for _, item := range t {
				visit(item)
			}
		case map[string]any:
			loops, _ := loopsOf(t) // check reports it
			for _, l := range loops {
				names = append(names, l.variable)
			}
			visit(slices.Collect(maps.Values(t)))
		}
	}
	visit([]any{a.spec.Let, a.spec.Related, a.spec.Sets, a.spec.Budgets, a.spec.Unchecked})
	slices.Sort(names)
	return slices.Compact(names)
}

func (a *Adapter) newEnv() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(), ext.Math(), ext.TwoVarComprehensions(),
		cel.Function("upTo", cel.Overload("upTo", []*cel.Type{cel.IntType}, cel.ListType(cel.IntType), cel.UnaryBinding(upTo))),
		cel.Function("sum", cel.Overload("sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.IntType, cel.UnaryBinding(sum))),
		cel.Function("scaled", cel.Overload("scaled", []*cel.Type{cel.DynType, cel.IntType}, cel.IntType, cel.BinaryBinding(scaled))),
		cel.Function("digest", cel.Overload("digest", []*cel.Type{cel.StringType}, cel.StringType,
			cel.UnaryBinding(func(text ref.Val) ref.Val { return types.String(digest(text.Value())) }))),
	}
	for _, name := range a.variables() {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
}

// upTo counts from 0 to n−1.
func upTo(n ref.Val) ref.Val {
	if n.(types.Int) > maxSets {
		return types.NewErr("upTo counts to %d at most", maxSets)
	}
	numbers := make([]int64, max(0, n.(types.Int)))
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return types.DefaultTypeAdapter.NativeToValue(numbers)
}

func sum(list ref.Val) ref.Val {
	var total ref.Val = types.IntZero
	for items := list.(traits.Lister).Iterator(); items.HasNext() == types.True && !types.IsError(total); {
		total = total.(types.Int).Add(items.Next())
	}
	return total
}

// scaled turns a number or a percentage of a total into a number, rounding up.
func scaled(amount, total ref.Val) ref.Val {
	n, err := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(fmt.Sprint(amount.Value()))), int(total.(types.Int)), true)
	if err != nil {
		return types.NewErr("scaled takes a number or a percentage")
	}
	return types.Int(n)
}

// missingKey starts cel-go's error for a field that is absent, which has no type of its own.
const missingKey = "no such key"

// evaluate gives nothing for an expression that reads an absent field.
func (s *scope) evaluate(text string) (value, error) {
	e, err := s.adapter.compile(text)
	var first value
	for i := 0; err == nil && i < len(e); i++ {
		var v value
		if v, err = s.try(e[i]); i == 0 {
			first = v
		}
		if v.data != nil && err == nil {
			if e[i].program != nil {
				v.origins = first.origins // a default stands for the field that is not set
			}
			if err = s.charge(v.data); err == nil {
				return v, nil
			}
		}
	}
	if _, named := errors.AsType[*expressionError](err); err != nil && !named {
		err = &expressionError{text, err}
	}
	return first, err
}

type expressionError struct {
	text string
	err  error
}

func (e *expressionError) Error() string { return fmt.Sprintf("${%s}: %v", e.text, e.err) }

func (s *scope) try(a alternative) (value, error) {
	if a.program == nil {
		v, err := s.lookUp(a.variable)
		for _, step := range a.field {
			v = v.child(step)
		}
		return v, err
	}
	variables := &activation{scope: s}
	result, details, err := a.program.Eval(variables)
	if cost := details.ActualCost(); cost != nil {
		s.work += int(*cost)
	}
	switch {
	case variables.err != nil:
		return value{}, variables.err
	case err != nil && strings.HasPrefix(err.Error(), missingKey):
		return value{}, nil
	case err != nil:
		return value{}, err
	}
	data, err := s.treeFrom(result)
	return value{data: data}, err
}

type activation struct {
	scope *scope
	err   error
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	v, err := a.scope.lookUp(name)
	if err != nil {
		a.err = err
	}
	if v.data == nil {
		return types.NewErr("%s: %s", missingKey, name), true
	}
	return v.data, true
}

func (r *run) treeFrom(v ref.Val) (tree any, err error) {
	if err := r.charge(nil); err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.Double, types.String:
		return v.Value(), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return r.treeFrom(v.GetValue())
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); err == nil && items.HasNext() == types.True; {
			tree, err = r.treeFrom(items.Next())
			list = append(list, tree)
		}
		return list, err
	case traits.Mapper:
		object := map[string]any{}
		for keys := v.Iterator(); err == nil && keys.HasNext() == types.True; {
			key := keys.Next()
			object[fmt.Sprint(key.Value())], err = r.treeFrom(v.Get(key))
		}
		return object, err
	}
	return nil, fmt.Errorf("a %s cannot be written in YAML", v.Type().TypeName())
}

var errTooMuchWork = errors.New("it takes more work than berth allows for one resource")

// charge counts a tree against the limit. Trees can share parts, so it stops as soon as that is passed.
func (r *run) charge(tree any) error {
	if r.work++; r.work > maxWork {
		return errTooMuchWork
	}
	switch tree := tree.(type) {
	case string:
		r.work += len(tree)
	case []any:
		for _, item := range tree {
			if err := r.charge(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, item := range tree {
			if err := r.charge(item); err != nil {
				return err
			}
		}
	}
	return nil
}
