package skillworker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/skillbus/skillbus/internal/embedded"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skillworker"
)

type Order struct {
	ID string `json:"order_id" jsonschema:"The order number"`
}

func orderStatus(_ context.Context, _ *skill.Call, order Order) (string, error) {
	if order.ID != "A-1042" {
		return "", skill.Errorf(skill.NotFound, "there is no order %s", order.ID)
	}
	return "shipped", nil
}

func Example() {
	url, stopNATS := startNATS()
	defer stopNATS()
	ctx, stop := context.WithCancel(context.Background()) // in a program, signal.NotifyContext
	defer stop()

	err := skillworker.Run(ctx, skillworker.Config{
		NATSURL: url,
		Skills: []skillworker.Skill{{
			Func: skill.Func("order_status", orderStatus),
			Manifest: skill.Manifest{
				Version:     "1.0.0",
				Description: "Tell where an order is.",
				SideEffects: skill.Effects{skill.NoOp},
			},
		}},
		Ready: func() {
			fmt.Println("serving order_status")
			stop()
		},
		Log: slog.New(slog.DiscardHandler),
	})
	fmt.Println("stopped:", err)
	// Output:
	// serving order_status
	// stopped: <nil>
}

// startNATS stands in for your own server.
func startNATS() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "nats")
	if err != nil {
		log.Fatal(err)
	}
	server, err := embedded.NATS(dir, 0, false)
	if err != nil {
		log.Fatal(err)
	}
	return server.ClientURL(), func() {
		server.Shutdown()
		server.WaitForShutdown()
		os.RemoveAll(dir)
	}
}
