package skillworker_test

import (
	"context"
	"testing"

	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/wire"
	"github.com/skillbus/skillbus/skill"
	"github.com/skillbus/skillbus/skillworker"
)

func TestEachVersionRunsItsOwnFunction(t *testing.T) {
	url := bustest.Server(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ready, ended := make(chan struct{}), make(chan error, 1)
	config := skillworker.Config{NATSURL: url, Log: bustest.Log(t), Ready: func() { close(ready) }}
	versions := []string{"1.0.0", "2.0.0"}
	for _, version := range versions {
		config.Skills = append(config.Skills, skillworker.Skill{
			Func:     skill.Func("which", func(context.Context, *skill.Call, Order) (string, error) { return version, nil }),
			Manifest: skill.Manifest{Version: version, Description: "Name the version.", SideEffects: skill.Effects{skill.NoOp}},
		})
	}
	go func() { ended <- skillworker.Run(ctx, config) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}

	b := bustest.Connect(t, url)
	for _, version := range versions {
		call := &wire.Call{Skill: "which", Version: version, Arguments: []byte(`{"order_id":"A-1"}`)}
		if answer, err := b.Mirror(ctx, call); err != nil || string(answer.Outcome.Data) != `"`+version+`"` {
			t.Errorf("version %s answered %+v, with error %v", version, answer, err)
		}
		call.Arguments = nil
		if answer, _ := b.Mirror(ctx, call); answer.Outcome.Code != skill.InputInvalid {
			t.Errorf("the function's type gave no schema: %+v", answer)
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
