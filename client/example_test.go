package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/dev"
)

func Example() {
	url, stop := startSkillbus() // as `skillbus dev` does
	defer stop()

	ctx := context.Background()
	c, err := client.Connect(ctx, url)
	check(err)
	defer c.Close()

	reply, err := c.Session("shop", "s1").Ask(ctx, event.Request{ID: "order-1042", Message: "What is 500 * 4?"},
		client.OnEvent(func(e event.Event) {
			if e.Type == event.CallStarted {
				fmt.Println("calling", e.Calls[0].Skill)
			}
		}))
	check(err)
	fmt.Println(reply.Status, reply.Text)
	// Output:
	// calling calculate
	// ok 500 * 4 = 2000
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func startSkillbus() (url string, stop func()) {
	for _, name := range []string{"LLM_BASE_URL", "LLM_MODEL", "LLM_API_KEY"} {
		check(os.Unsetenv(name))
	}
	data, err := os.MkdirTemp("", "skillbus")
	check(err)
	d, err := dev.Start(context.Background(), dev.Options{Data: data, NATS: bus.Options{Log: slog.New(slog.DiscardHandler)}})
	check(err)
	return d.NATS.URL, func() {
		d.Close()
		check(os.RemoveAll(data))
	}
}
