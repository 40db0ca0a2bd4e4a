package gateway

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/config"
)

// model is an agent, as OpenAI's clients see it.
type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

func modelOf(agent string) model { return model{ID: agent, Object: "model", OwnedBy: "skillbus"} }

// appOf gives the app of a route that has none in its path. An operator names it as the client's project.
func appOf(r *http.Request, c *caller) (string, error) {
	app := cmp.Or(c.app, r.Header.Get("OpenAI-Project"), config.Default)
	if err := event.CheckName("app", app); err != nil {
		return "", invalid("OpenAI-Project: %v", err)
	}
	return app, nil
}

func (g *gateway) agent(app, name string) (*config.Agent, error) {
	agent, err := g.Config.Agent(app, name)
	if err != nil {
		return nil, refuse(http.StatusNotFound, "model_not_found", "%v; /v1/models lists the agents", err)
	}
	return agent, nil
}

func (g *gateway) models(w http.ResponseWriter, r *http.Request, c *caller) error {
	app, err := appOf(r, c)
	if err != nil {
		return err
	}
	allowed := []model{}
	for _, name := range slices.Sorted(maps.Keys(g.Config.Agents)) {
		if _, err := g.Config.Agent(app, name); err == nil {
			allowed = append(allowed, modelOf(name))
		}
	}
	respond(w, http.StatusOK, map[string]any{"object": "list", "data": allowed})
	return nil
}

func (g *gateway) model(w http.ResponseWriter, r *http.Request, c *caller) error {
	app, err := appOf(r, c)
	if err == nil {
		_, err = g.agent(app, r.PathValue("model"))
	}
	if err == nil {
		respond(w, http.StatusOK, modelOf(r.PathValue("model")))
	}
	return err
}
