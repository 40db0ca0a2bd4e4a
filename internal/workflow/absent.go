package workflow

import (
	"errors"
	"slices"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm/runtime"
)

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
