package skill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

// ErrPending is returned by a Go skill whose call will be finished by a `complete` control message.
var ErrPending = errors.New("the call is pending")

// Builtin is Go code that a manifest names with `run: {builtin: NAME}`.
type Builtin struct {
	Name string
	// Input and Output give the schemas that the manifest leaves out. A field's json tag names it,
	// omitempty makes it optional, and a jsonschema tag describes it.
	Input, Output reflect.Type
	// Run makes one attempt. An error is a failure that the model should not read about in detail:
	// the worker logs it and reports execution_failed.
	Run func(context.Context, *Call) (Result, error)
}

// Func makes a Builtin of a typed function. To fail with a code, fn returns an [Error].
func Func[In, Out any](name string, fn func(context.Context, *Call, In) (Out, error)) Builtin {
	run := func(ctx context.Context, call *Call) (Result, error) {
		var in In
		if err := json.Unmarshal(call.Arguments, &in); err != nil {
			return Failure(InputInvalid, "%v", err), nil
		}
		out, err := fn(ctx, call, in)
		if coded, ok := errors.AsType[*Error](err); ok {
			return Result{Status: StatusError, Code: coded.Code, Message: coded.Message, Suggestion: coded.Suggestion}, nil
		}
		if errors.Is(err, ErrPending) {
			return Result{Status: StatusPending}, nil
		}
		if err != nil {
			return Result{}, err
		}
		return call.success(out)
	}
	return Builtin{Name: name, Input: reflect.TypeFor[In](), Output: reflect.TypeFor[Out](), Run: run}
}

func (c *Call) success(out any) (Result, error) {
	data, err := json.Marshal(out)
	if err != nil {
		return Result{}, fmt.Errorf("encode the output: %w", err)
	}
	result := Result{Status: StatusOK, Data: data, Summary: c.summary}
	for name, value := range c.next {
		if result.NextContext == nil {
			result.NextContext = map[string]json.RawMessage{}
		}
		if result.NextContext[name], err = json.Marshal(value); err != nil {
			return Result{}, fmt.Errorf("encode the value %q: %w", name, err)
		}
	}
	return result, nil
}
