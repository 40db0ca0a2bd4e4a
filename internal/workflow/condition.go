package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"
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

// inspector finds the steps that a condition reads, and refuses whatever could make its work grow
// faster than its input.
type inspector struct {
	paths    []string
	mentions int // of the name steps
	err      error
}

func (in *inspector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "steps" {
			in.mentions++
		} else if n.Value != "arguments" && n.Value != "null" {
			in.err = fmt.Errorf("has the unknown name %s; read steps.ID or arguments, and put text in quotes", n.Value)
		}
	case *ast.MemberNode:
		root, isName := n.Node.(*ast.IdentifierNode)
		if id, isText := n.Property.(*ast.StringNode); isName && isText && root.Value == "steps" {
			in.paths = append(in.paths, "steps."+id.Value)
		}
	case *ast.BuiltinNode:
		if !slices.Contains(listFunctions, n.Name) && !slices.Contains(valueFunctions, n.Name) {
			in.refuseCall()
		}
	case *ast.CallNode:
		in.refuseCall()
	case *ast.PredicateNode:
		if ast.Find(n.Node, func(n ast.Node) bool { _, ok := n.(*ast.PredicateNode); return ok }) != nil {
			in.err = errors.New("may not test a list within a test of a list")
		}
	case *ast.VariableDeclaratorNode:
		in.err = errors.New("may not use let")
	case *ast.BinaryNode:
		if _, literal := n.Right.(*ast.StringNode); n.Operator == ".." || n.Operator == "matches" && !literal {
			in.err = errors.New("may not use a range, or a pattern that is not written out")
		}
	}
}

func (in *inspector) refuseCall() {
	in.err = fmt.Errorf("may call only %s", strings.Join(slices.Concat(listFunctions, valueFunctions), ", "))
}

// nilSafe rewrites a condition so that an absent value does not make it fail.
type nilSafe struct{}

func (nilSafe) Visit(node *ast.Node) {
	call := func(name string, arguments ...ast.Node) {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments})
	}
	or := func(value, absent ast.Node) ast.Node {
		return &ast.BinaryNode{Operator: "??", Left: value, Right: absent}
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "null" {
			ast.Patch(node, &ast.NilNode{})
		}
	case *ast.MemberNode:
		call("member", n.Node, n.Property)
	case *ast.UnaryNode:
		if n.Operator == "!" || n.Operator == "not" {
			n.Node = or(n.Node, &ast.BoolNode{})
		}
	case *ast.BuiltinNode:
		if slices.Contains(listFunctions, n.Name) && len(n.Arguments) > 0 {
			n.Arguments[0] = or(n.Arguments[0], &ast.ArrayNode{})
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "||", "and", "or":
			n.Left, n.Right = or(n.Left, &ast.BoolNode{}), or(n.Right, &ast.BoolNode{})
		case "<", "<=", ">", ">=":
			call("order", &ast.StringNode{Value: n.Operator}, n.Left, n.Right)
		}
	}
}

// member reads a field or an element, and gives nil where there is none.
func member(operands ...any) (any, error) {
	switch from := operands[0].(type) {
	case map[string]any:
		name, _ := operands[1].(string)
		return from[name], nil
	case []any:
		i, ok := operands[1].(int)
		if !ok {
			return nil, errors.New("a list has no fields; use [0], len() or any()")
		}
		if i >= -len(from) && i < len(from) {
			return from[(i+len(from))%len(from)], nil
		}
	}
	return nil, nil
}

var orders = map[string]func(a, b any) bool{
	"<": runtime.Less, "<=": runtime.LessOrEqual, ">": runtime.More, ">=": runtime.MoreOrEqual,
}

func order(operands ...any) (any, error) {
	operator, a, b := operands[0].(string), operands[1], operands[2]
	return a != nil && b != nil && orders[operator](a, b), nil
}
