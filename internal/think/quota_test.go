package think

import (
	"sync"
	"testing"
	"time"

	"github.com/skillbus/skillbus/internal/bus/bustest"
	"github.com/skillbus/skillbus/internal/model"
)

func TestWorkersShareAModelsRequestsPerMinute(t *testing.T) {
	b := bustest.New(t)
	endpoint := &model.Endpoint{Name: "m", Model: "m", RequestsPerMinute: 5 * 60}
	workers := []*limiter{{bus: b}, {bus: bustest.Connect(t, b.Conn.ConnectedUrl())}}
	began := time.Now().Truncate(time.Second)
	var requests sync.WaitGroup
	for i := range 11 {
		requests.Go(func() {
			if err := workers[i%2].Wait(t.Context(), endpoint, i%3 == 0); err != nil {
				t.Error(err)
			}
		})
	}
	requests.Wait()
	if windows := time.Since(began)/time.Second + 1; windows < 3 {
		t.Errorf("11 requests at 5 a second went out within %d windows", windows)
	}
}
