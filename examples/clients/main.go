// This program asks skillbus over NATS, and shows each skill that the agent calls.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
)

func main() {
	if err := ask(os.Getenv("NATS_URL"), "What is 500 * 4?"); err != nil {
		log.Fatal(err)
	}
}

func ask(url, message string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer c.Close()

	reply, err := c.Session("shop", "from-go").Ask(ctx, event.Request{Message: message},
		client.OnEvent(func(e event.Event) {
			if e.Type == event.CallStarted {
				fmt.Println("calling", e.Calls[0].Skill)
			}
		}))
	if err != nil {
		return err
	}
	if reply.Error != nil {
		return reply.Error
	}
	fmt.Println(reply.Text)
	return nil
}
