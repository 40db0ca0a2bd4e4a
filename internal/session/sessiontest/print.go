package sessiontest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/session"
	"github.com/skillbus/skillbus/internal/wire"
)

func (p *Player) print(words ...any) { fmt.Fprintln(&p.out, words...) }

func (p *Player) printRecord(r *session.Record) {
	if e := r.Event; e.Type.Public() {
		p.print(e.Type, strings.Replace(string(wire.JSON(e)), `"type":"`+string(e.Type)+`",`, "", 1))
	}
	for _, f := range r.Facts {
		switch {
		case f.Opened != nil:
			p.calls[f.Opened.Skill] = append(p.calls[f.Opened.Skill], f.Opened.ID)
		case f.Asking:
			p.print("ask the model")
		case f.Feedback != nil:
			p.print("feedback", string(wire.JSON(f.Feedback)))
		}
	}
}

func (p *Player) printCommands(commands []session.Command) {
	for _, command := range commands {
		switch c := command.(type) {
		case session.Send:
			p.print("send", c.Call.ID, c.Call.Version, string(c.Call.Arguments)+extras(c.Call))
		case session.Stop:
			p.print("stop", c.Call.ID, fmt.Sprint("interrupt=", c.Interrupt))
		case session.SetTimer:
			p.print("set timer", c.Call, c.At.Time().Sub(p.Clock.Time()))
		case session.ClearTimer:
			p.print("clear timer", c.Call)
		case session.Nudge:
			p.print("nudge the driver")
		case session.Recall:
			p.print("recall the reply after record", c.After)
		case session.Alert:
			p.print("alert of the handoff of", c.Call)
		case session.Settle:
			p.print("settle the mark of", c.Call)
		case session.Erase:
			p.print("erase through record", c.After)
		case session.Complain:
			p.print("complain:", c.Problem)
		}
	}
}

func extras(c *wire.Call) (text string) {
	add := func(name string, given bool, value any) {
		if given {
			text += " " + name + "=" + string(wire.JSON(value))
		}
	}
	add("claim", c.Claim != "", c.Claim)
	add("batch", c.Batch, true)
	add("injected", c.Injected != nil, c.Injected)
	add("values", c.Values != nil, c.Values)
	add("history", c.History != nil, c.History)
	add("summary", c.Summary != "", c.Summary)
	return text
}

func (p *Player) printHistory() {
	turns := p.State.History
	if p.State.Turn != nil {
		turns = append(slices.Clip(turns), p.State.Turn.Past)
	}
	for _, turn := range turns {
		for _, m := range turn.Messages {
			parts := []string{m.Text}
			for _, call := range m.Calls {
				parts = append(parts, "["+call.Name+"]")
			}
			p.print(m.Role+":", strings.Join(parts, ""))
		}
	}
}
