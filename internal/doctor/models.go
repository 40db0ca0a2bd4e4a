package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/skillbus/skillbus/internal/config"
	"github.com/skillbus/skillbus/internal/model"
	"github.com/skillbus/skillbus/internal/model/chat"
)

var trial = model.Request{
	Messages: []chat.Message{{Role: chat.User, Text: "Use the look_up_order tool to look up order A17."}},
	Tools: []chat.Tool{{Name: "look_up_order", Description: "Look up an order by its number.",
		Schema: json.RawMessage(`{"type":"object","properties":{"order":{"type":"string"}},"required":["order"]}`)}},
}

func checkModels(ctx context.Context, o Options) (findings []Finding) {
	settings, err := config.Load(o.Config, o.Getenv)
	if err != nil {
		return []Finding{found(Fail, "config", "%v", err).fix("Correct it; an agent worker does not start with it either.")}
	}
	const set = "Set LLM_BASE_URL, LLM_MODEL and LLM_API_KEY, or --config, as the agent workers have them."
	if err := settings.NeedModels(); errors.Is(err, config.ErrNoModel) {
		findings = append(findings, found(Warn, "model default", "not checked, as none is set here").fix(set))
	} else if err != nil {
		findings = append(findings, found(Fail, "model default", "%v", err).fix(set))
	}

	ctx, cancel := context.WithTimeout(ctx, o.ModelWait)
	defer cancel()
	var checks []func() []Finding
	add := func(name string, e model.Endpoint, check func(context.Context, string, model.Endpoint, *model.Client) Finding) {
		checks = append(checks, func() []Finding {
			client, err := model.New(e, nil, nil)
			if err != nil {
				return []Finding{found(Fail, name, "%v", err).fix("Correct that setting.")}
			}
			defer client.Close()
			return []Finding{check(ctx, name, e, client)}
		})
	}
	for _, name := range slices.Sorted(maps.Keys(settings.Models)) {
		add("model "+name, settings.Models[name], checkCalling)
	}
	if settings.Embeddings != nil {
		add("embeddings", *settings.Embeddings, checkEmbedding)
	}
	return append(findings, together(checks...)...)
}

func checkCalling(ctx context.Context, name string, e model.Endpoint, client *model.Client) Finding {
	began := time.Now()
	answer, err := model.Chain{client}.Complete(ctx, trial)
	if err != nil {
		return unanswered(ctx, name, err)
	}
	if slices.ContainsFunc(answer.Message.Calls, func(c chat.Call) bool { return c.Name == trial.Tools[0].Name && c.Broken == "" }) {
		return found(OK, name, "%s called a tool in %v", e.Model, time.Since(began).Round(time.Millisecond))
	}
	f := found(Fail, name, "%s answers, but did not call the tool that it was asked to", e.Model)
	if e.ToolCalls == model.PromptCalls {
		return f.fix("Use a model that is trained to call tools.")
	}
	return f.fix("Turn tool calling on in the model's server, or set `tool_calls: prompt` for this model, or use another.")
}

func checkEmbedding(ctx context.Context, name string, e model.Endpoint, client *model.Client) Finding {
	vectors, err := client.Embed(ctx, []string{trial.Tools[0].Description})
	if err != nil {
		f := unanswered(ctx, name, err)
		return f.fix("%s Until then skills are chosen by their words alone.", f.Fix)
	}
	return found(OK, name, "%s gives %d dimensions", e.Model, len(vectors[0]))
}

func unanswered(ctx context.Context, name string, err error) Finding {
	if ctx.Err() != nil {
		return found(Fail, name, "no answer in time").fix("Look at the model's server. If it is only slow, raise --model-wait.")
	}
	settings := "its base_url, model and api_key"
	if name == "model "+config.Default {
		settings += " (or LLM_BASE_URL, LLM_MODEL and LLM_API_KEY)"
	}
	return found(Fail, name, "%v", err).fix("Bring the model's server back, or correct %s and restart the agent workers.", settings)
}
