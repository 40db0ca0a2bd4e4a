package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/wire"
)

const (
	usualCallers = 32
	usualWords   = 40
)

// feature is one use of skillbus, measured at its usual size and at ten times that.
type feature struct {
	name, unit string
	usual      int
	// skills are folders of skills/.
	skills []string

	load loader
}

// wide times every feature.
func (b *bench) wide(ctx context.Context) {
	features := []feature{
		{"standard turn", "caller", usualCallers, nil, byCallers((*skillbus).standard)},
		{"streaming", "word", usualWords, nil, bySize((*skillbus).recitals)},
		{"effectful calls", "call", 1, []string{"effect"}, callsOf("effect", usualCallers)},
		{"approvals", "call", 1, []string{"guarded"}, bySize((*skillbus).approvals)},
		{"builtin runner", "call", 2, nil, bySize((*skillbus).sums)},
		{"http runner", "call", 2, []string{"http"}, callsOf("http", usualCallers)},
		{"command runner", "call", 2, []string{"command"}, callsOf("command", 4)},
		{"process runner", "call", 2, []string{"process"}, callsOf("process", usualCallers)},
		{"python runner", "call", 2, []string{"python"}, callsOf("python", usualCallers)},
		{"mcp runner", "call", 2, []string{"mcp"}, callsOf("mcp_echo", usualCallers)},
		{"workflow", "step", 3, []string{"http"}, workflowOf},
		{"gateway", "caller", usualCallers, nil, throughGateway},
		{"ask subject", "caller", usualCallers, nil, byCallers((*skillbus).overAskSubject)},
		{"batch", "request", 500, nil, byCallers((*skillbus).batched)},
		{"catalog", "skill", 500, nil, amongSkills},
	}
	for _, f := range features {
		b.measureFeature(ctx, f, f.usual)
		b.measureFeature(ctx, f, 10*f.usual)
	}
	for _, kilobytes := range []int{100, 1000, 10_000} {
		b.measureFeature(ctx, feature{name: "large result", unit: "kilobyte", skills: []string{"http"}, load: resultsOf}, kilobytes)
	}
	b.shadowing(ctx)
	b.longSessions(ctx)
	b.storedSessions(ctx)
}

func (b *bench) measureFeature(ctx context.Context, f feature, size int) {
	l := layout{sync: b.Sync}
	for _, name := range f.skills {
		l.skills = append(l.skills, filepath.Join("skills", name))
	}
	b.onSkillbus(ctx, "Features, "+syncName(b.Sync), f.name+", "+count(size, f.unit), l, func(ctx context.Context, s *skillbus) error {
		l, err := f.load(ctx, s, size)
		if err == nil {
			l.warmup, l.duration = b.Warmup/2, b.Duration/2
			s.measure(ctx, s.name, l)
		}
		return err
	})
}

// loader makes the load for a size. It may start more workers.
type loader func(ctx context.Context, s *skillbus, size int) (load, error)

func byCallers(w func(*skillbus, context.Context, *turn) error) loader {
	return func(_ context.Context, s *skillbus, callers int) (load, error) {
		return load{callers: callers, work: func(ctx context.Context, t *turn) error { return w(s, ctx, t) }}, nil
	}
}

func bySize(w func(*skillbus, int) work) loader {
	return func(_ context.Context, s *skillbus, size int) (load, error) {
		return load{callers: usualCallers, work: w(s, size)}, nil
	}
}

// callsOf has each turn call a skill in parallel.
func callsOf(skill string, callers int) loader {
	return func(_ context.Context, s *skillbus, calls int) (load, error) {
		return load{callers: callers, work: s.echoes(skill, calls)}, nil
	}
}

func (s *skillbus) recitals(words int) work {
	return func(ctx context.Context, t *turn) error {
		_, err := s.recite(ctx, t, words)
		return err
	}
}

// sums has each turn call calculate in parallel.
func (s *skillbus) sums(calls int) work {
	return func(ctx context.Context, t *turn) error {
		expressions, results := make([]string, calls), make([]string, calls)
		for i := range calls {
			expressions[i], results[i] = fmt.Sprintf("%d*100+%d", t.n, i), fmt.Sprint(t.n*100+i)
		}
		return s.askFor(ctx, t, calling("calculate", "expression", expressions), results)
	}
}

// workflowOf passes a text down a chain of steps.
func workflowOf(ctx context.Context, s *skillbus, steps int) (load, error) {
	var manifest strings.Builder
	manifest.WriteString("name: chain\nversion: 1.0.0\ndescription: Pass the text on.\nside_effects: no_op\nrun:\n  steps:\n")
	source := "arguments"
	for i := range steps {
		fmt.Fprintf(&manifest, "    - {id: s%d, skill: http, arguments: {text: \"{%s.text}\"}}\n", i, source)
		source = fmt.Sprint("steps.s", i)
	}
	fmt.Fprintf(&manifest, "  reply: \"{%s.text}\"\n", source)
	return load{callers: usualCallers, work: s.echoes("chain", 1)}, s.addSkills(ctx, 1, 1, s.write("chain/skill.yaml", manifest.String()))
}

func throughGateway(ctx context.Context, s *skillbus, callers int) (load, error) {
	url := s.startGateway(ctx) + "/v1/apps/" + app + "/sessions/"
	return load{callers: callers, work: func(ctx context.Context, t *turn) error {
		body, err := fetch(ctx, http.MethodPost, url+t.session+"/requests", strings.NewReader(`{"message":"`+t.standard()+`"}`))
		if err != nil {
			return err
		}
		return t.checkStandard(replyText(body))
	}}, nil
}

func (s *skillbus) startGateway(ctx context.Context) (url string) {
	address := s.address()
	s.start("gateway", "skillbus", "gateway", "--http", address)
	s.awaitListener(ctx, address)
	return "http://" + address
}

func (s *skillbus) overAskSubject(ctx context.Context, t *turn) error {
	m, err := s.bus.Conn.RequestWithContext(ctx, bus.Ask.Subject(app, t.session), []byte(t.standard()))
	if err != nil {
		return err
	}
	return t.checkStandard(replyText(m.Data))
}

func replyText(body []byte) (string, error) {
	var reply event.Event
	if err := wire.Unmarshal(body, &reply); err != nil {
		return "", err
	}
	return reply.Text, wantStatus(reply, event.OK)
}

func (s *skillbus) batched(ctx context.Context, t *turn) error {
	return t.checkStandard(s.ask(ctx, t, t.standard(), client.Batch()))
}

// amongSkills has selection find calculate among many skills, which share words with the message.
func amongSkills(ctx context.Context, s *skillbus, skills int) (load, error) {
	verbs := strings.Fields("find create update cancel list export approve compare archive estimate")
	things := strings.Fields("order invoice ticket parcel customer refund contract meeting product payment supplier report account coupon review warranty booking lead payroll license")
	teams := strings.Fields("sales support finance legal warehouse marketing retail wholesale security research design travel hiring billing logistics training quality events facilities purchasing export import online partner field")
	for i := range skills - 1 {
		verb, thing, team := verbs[i%len(verbs)], things[i/len(verbs)%len(things)], teams[i/len(verbs)/len(things)%len(teams)]
		name := verb + "_" + team + "_" + thing
		s.write("many/"+name+"/skill.yaml", fmt.Sprintf(
			"name: %s\nversion: 1.0.0\ndescription: Use it to %s a %s of the %s team.\nside_effects: no_op\nrun: {builtin: calculate}\n", name, verb, thing, team))
	}
	return load{callers: usualCallers, work: func(ctx context.Context, t *turn) error {
		return t.checkStandard(s.ask(ctx, t, t.standard()+" Please calculate the sum and the price for this order."))
	}}, s.addSkills(ctx, 1, skills-1, filepath.Join(s.dir, "many"))
}

// resultsOf calls a skill directly, so that the whole of its result must reach the caller.
func resultsOf(_ context.Context, s *skillbus, kilobytes int) (load, error) {
	size := 1000 * kilobytes
	return load{callers: 4, work: func(ctx context.Context, t *turn) error {
		mark := t.marks(1)[0]
		reply, err := s.session(t).Ask(ctx, event.Request{Skill: "http", Arguments: json.RawMessage(fmt.Sprintf(`{"text":%q,"bytes":%d}`, mark, size))})
		if err := cmp.Or(err, wantStatus(reply, event.OK)); err != nil {
			return err
		}
		var data struct{ Text, Padding string }
		if err := wire.Unmarshal(reply.Data, &data); err != nil || data.Text != mark || len(data.Padding) != size {
			return fmt.Errorf("wrong data of %d bytes", len(reply.Data))
		}
		return nil
	}}, nil
}
