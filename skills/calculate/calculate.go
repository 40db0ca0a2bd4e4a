// Package calculate is the skill that does decimal arithmetic.
package calculate

import (
	"context"

	"github.com/skillbus/skillbus/skill"
)

type input struct {
	Expression string `json:"expression"`
}

type output struct {
	Result  string `json:"result" jsonschema:"A decimal number"`
	Rounded bool   `json:"rounded,omitempty" jsonschema:"Whether digits were lost, so that the result is approximate"`
}

// New returns the skill.
func New() skill.Builtin {
	return skill.Func("calculate", func(_ context.Context, _ *skill.Call, in input) (output, error) {
		out, err := evaluate(in.Expression)
		if err != nil {
			return output{}, skill.Errorf(skill.InputInvalid, "%v", err)
		}
		return out, nil
	})
}
