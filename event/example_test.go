package event_test

import (
	"encoding/json"
	"fmt"

	"github.com/skillbus/skillbus/event"
)

func ExampleParseRequest() {
	r, _ := event.ParseRequest([]byte("Where is order 1042?"))
	fmt.Println(r.Message)

	r, err := event.ParseRequest([]byte(`{"id": "order-1042", "message": 7}`))
	fmt.Println(r.ID, err)
	// Output:
	// Where is order 1042?
	// order-1042 message cannot be a JSON number
}

// A subscriber to skillbus.event.<app>.<session> decodes each message and skips what it does not know.
func ExampleEvent() {
	for _, message := range []string{
		`{"type":"accepted","request":"a"}`,
		`{"type":"step"}`,
		`{"type":"reply","request":"a","status":"ok","text":"It ships today."}`,
	} {
		var e event.Event
		if json.Unmarshal([]byte(message), &e) == nil && e.Type == event.Reply {
			fmt.Println(e.Request, e.Status, e.Text)
		}
	}
	// Output: a ok It ships today.
}
