package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/stats"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skillworker"
)

var shots = flag.String("shots", "", "a folder in which TestTour saves a picture of each page")

// TestTour visits every page of a busy shop.
func TestTour(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	r := newRig(t)
	page := r.browse()
	r.openShop()
	r.console([]string{"api.shop.example"}, nil)
	stop := func(name string, texts ...string) {
		t.Helper()
		if page.sees(texts...); *shots != "" {
			picture, err := chromedp.Run(page.ctx, chromedp.CaptureScreenshot())
			r.Must(err)
			r.Must(os.WriteFile(filepath.Join(*shots, name+".png"), picture, 0o600))
		}
	}

	page.signIn("a wrong key")
	stop("key", "the key is not known")
	page.signIn(operatorKey)
	page.say("order status A-1042")
	page.say("refund order A-1043")
	stop("playground", "depot in Leipzig", "Approve")
	page.open("/sessions")
	stop("sessions", "Waiting for approval of refund_order")
	page.press("Older")
	page.sees("chat-4100", "Newest")
	page.open("/sessions/shop/support-2291")
	stop("session", "track_parcel", "42.5")
	page.open("/approvals")
	stop("approvals", "support-2291", "lookup_order.total")
	page.press("Approve")
	r.Shows(r.Await("support-2291", event.Reply, "m2"), "42.50 EUR")
	page.open("/shadows")
	stop("shadows", "Compared with")
	page.press("track_parcel")
	page.press("Replay recent calls")
	stop("shadow", "at the depot in Leipzig", "at the depot in Halle")
	page.open("/skills")
	stop("skills", "sales_report")
	page.open("/new")
	page.fill("name", "check_stock", "description", "Tell the customer whether a product is in stock.", "url", "https://api.shop.example/stock")
	stop("new", "Ready for shadow")
	page.open("/skills/track_parcel")
	page.press("Theme")
	stop("skill", "Error rate", "timeout ×")
	page.press("Set traffic")
	stop("dialog", "Percent of sessions")
	page.press("Set traffic")
	page.sees("traffic 10%")
}

func (r *rig) openShop() {
	type parcel struct {
		Number string `json:"tracking_number"`
	}
	next := r.Skill("track_parcel", "version: 1.1.0\nstage: shadow\ndescription: Ask the carrier about a parcel.", nil).Skill
	next.Func = skill.Func("track_parcel", func(_ context.Context, _ *skill.Call, p parcel) (any, error) {
		return map[string]string{"place": map[string]string{"P-77": "at the depot in Halle", "P-78": "at the front door"}[p.Number]}, nil
	})
	r.SkillWorker(skillworker.Config{Paths: []string{"../../examples/shop"}})
	r.Skills(next)
	r.Agent("")
	messages := []string{"track parcel P-78", "lookup order A-1043", "order status A-1042", "track parcel P-77"}
	for i := range 21 {
		r.Ask(fmt.Sprint("chat-", 4100+i), event.Request{Message: messages[i%len(messages)], User: &event.User{ID: fmt.Sprint("u", 300+7*i)}})
	}
	customer := &event.User{ID: "u812"}
	r.Ask("support-2291", event.Request{ID: "m1", Message: "order status A-1042", User: customer})
	r.Submit("support-2291", event.Request{ID: "m2", Message: "Please refund order A-1043", User: customer})
	r.Await("support-2291", event.ApprovalNeeded, "m2")

	// An hour of made-up counts, for the charts.
	for age := 1; age < 12; age++ {
		row := stats.Row{Skill: "track_parcel", Slot: stats.Slot{Start: wire.At(time.Now().Truncate(stats.Period).Add(-time.Duration(age) * stats.Period))}}
		counts := row.Of("1.0.0")
		counts.Calls, counts.Errors = int64(60+age*37%50), map[skill.Code]int64{skill.Timeout: int64(age % 4)}
		for i := range counts.Calls {
			counts.Latencies.Observe(time.Duration(20+i*i*i/9000) * time.Millisecond)
		}
		_, err := stats.Stream(r.Bus).Publish(r.Ctx, bus.Topic("stats").Subject(row.Skill, fmt.Sprint(age)), nil, wire.JSON(row))
		r.Must(err)
	}
}
