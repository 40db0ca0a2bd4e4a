package skill_test

import (
	"context"
	"fmt"

	"github.com/skillbus/skillbus/skill"
)

// A skill is an ordinary function, so it can be tested with no broker running.
func ExampleFunc() {
	type query struct {
		OrderID string `json:"order_id" jsonschema:"The order number"`
	}
	type order struct {
		State string `json:"state"`
	}
	lookup := skill.Func("order_status", func(_ context.Context, _ *skill.Call, q query) (order, error) {
		if q.OrderID != "A-1042" {
			return order{}, skill.Errorf(skill.NotFound, "there is no order %s", q.OrderID)
		}
		return order{State: "shipped"}, nil
	})

	found, _ := lookup.Run(context.Background(), &skill.Call{Arguments: []byte(`{"order_id":"A-1042"}`)})
	fmt.Println(found.Status, string(found.Data))
	missing, _ := lookup.Run(context.Background(), &skill.Call{Arguments: []byte(`{"order_id":"B-7"}`)})
	fmt.Println(missing.Code, missing.Message)
	// Output:
	// ok {"state":"shipped"}
	// not_found there is no order B-7
}
