package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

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
		if ast.Find(n.Node, is[*ast.PredicateNode]) != nil || ast.Find(n.Node, costly) != nil {
			in.err = errors.New("may, within a test of a list, only compare each element with a value of steps or arguments")
		}
	case *ast.VariableDeclaratorNode:
		in.err = errors.New("may not use let")
	case *ast.BinaryNode:
		if _, literal := n.Right.(*ast.StringNode); n.Operator == ".." || n.Operator == "matches" && !literal {
			in.err = errors.New("may not use a range, or a pattern that is not written out")
		}
	}
}

func is[T ast.Node](n ast.Node) bool {
	_, ok := n.(T)
	return ok
}

// costly reports whether n works through a value from the scope. Done for each element of a list,
// that would take the square of the input's size.
func costly(n ast.Node) bool {
	readsScope := func(n ast.Node) bool {
		return ast.Find(n, func(n ast.Node) bool { return is[*ast.IdentifierNode](n) && n.String() != "null" }) != nil
	}
	switch n := n.(type) {
	case *ast.BuiltinNode:
		return readsScope(n)
	case *ast.BinaryNode:
		switch n.Operator {
		case "&&", "||", "and", "or", "??", "-", "*", "/":
			return false
		case "==", "!=", "<", "<=", ">", ">=":
			return readsScope(n.Left) && readsScope(n.Right)
		}
		return readsScope(n)
	}
	return false
}

func (in *inspector) refuseCall() {
	in.err = fmt.Errorf("may call only %s", strings.Join(slices.Concat(listFunctions, valueFunctions), ", "))
}
