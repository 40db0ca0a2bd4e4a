package workflow

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/event"
)

const maxConditionBytes = 1000

// The functions that a condition may call. None reads a clock or builds a large value.
var (
	listFunctions  = []string{"len", "any", "all", "none", "one", "count", "sum"}
	valueFunctions = []string{"lower", "upper", "trim", "abs", "min", "max", "int", "float", "string"}
)

type condition struct {
	program *vm.Program
	// paths holds steps.ID for each step that it reads.
	paths []string
}

// conditions is bounded, since models write conditions too.
var conditions, _ = lru.New[string, *condition](1024) // fails only for a size below 1

// Holds evaluates a condition such as steps.order.state == "shipped" && arguments.total > 100.
// The empty condition holds. What is absent reads as nil, which is false, empty, and neither more
// nor less than anything.
func (s Scope) Holds(when string) (bool, error) {
	if when == "" {
		return true, nil
	}
	c, err := compile(when)
	if err != nil {
		return false, fmt.Errorf("the condition %w", err)
	}
	steps := map[string]any{}
	for _, id := range stepIDs(c.paths) {
		steps[id] = native(gjson.ParseBytes(s.Outputs[id]), 0)
	}
	result, err := expr.Run(c.program, map[string]any{"arguments": native(gjson.ParseBytes(s.Arguments), 0), "steps": steps})
	if err != nil {
		return false, fmt.Errorf("the condition %q failed: %s", when, brief(err))
	}
	holds, ok := result.(bool)
	if !ok && result != nil {
		return false, fmt.Errorf("the condition %q gives a %T, not true or false", when, result)
	}
	return holds, nil
}

// native keeps whole numbers as integers, so that long ids compare exactly.
func native(v gjson.Result, depth int) any {
	switch {
	case depth > event.MaxDepth:
		return nil
	case v.IsArray():
		elements := []any{}
		for _, element := range v.ForEach {
			elements = append(elements, native(element, depth+1))
		}
		return elements
	case v.IsObject():
		fields := map[string]any{}
		for key, field := range v.ForEach {
			fields[key.Str] = native(field, depth+1)
		}
		return fields
	}
	if n, err := strconv.Atoi(v.Raw); err == nil {
		return n
	}
	return v.Value()
}

func compile(when string) (*condition, error) {
	if c, ok := conditions.Get(when); ok {
		return c, nil
	}
	if len(when) > maxConditionBytes {
		return nil, fmt.Errorf("is over %d bytes long", maxConditionBytes)
	}
	if paths := references(when); len(paths) > 0 {
		return nil, fmt.Errorf("takes no braces: write %s, not {%[1]s}", paths[0])
	}
	tree, err := parser.Parse(when)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %s", brief(err))
	}
	var seen inspector
	if ast.Walk(&tree.Node, &seen); seen.err != nil {
		return nil, seen.err
	}
	if seen.mentions > len(seen.paths) {
		seen.paths = append(seen.paths, "steps")
	}
	program, err := expr.Compile(when, expr.Function("member", member), expr.Function("order", order), expr.Patch(nilSafe{}))
	if err != nil {
		return nil, fmt.Errorf("cannot be used: %s", brief(err))
	}
	c := &condition{program, seen.paths}
	conditions.Add(when, c)
	return c, nil
}

// brief drops the lines in which expr draws the source.
func brief(err error) string {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return located.Message
	}
	return err.Error()
}
