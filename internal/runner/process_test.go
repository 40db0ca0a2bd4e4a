package runner_test

import (
	"context"
	"runtime"
	"sync"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

func TestPoolGrowsOnlyToItsConcurrency(t *testing.T) {
	r := subjectAs(t, "process").open(t)
	var calls sync.WaitGroup
	results := make([]skill.Result, 20)
	for i := range results {
		calls.Go(func() { results[i] = r.Run(t.Context(), order{Do: "pid"}.call()) })
	}
	calls.Wait()
	pids := map[string]bool{}
	for _, result := range results {
		pids[canonical(t, result.Data)] = true
	}
	if len(pids) > 2 {
		t.Errorf("%d processes for a concurrency of 2", len(pids))
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hang(ctx, t, r, nil)
	hang(ctx, t, r, nil) // returns only if both run at once
}

func TestProcessThatEndsBetweenCallsFailsNone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a call was read")
	}
	r := newFixture(t, skill.Run{Process: subjectProgram(t, "once")}).open(t)
	for range 10 {
		wantData(t, r.Run(t.Context(), order{"echo", "a"}.call()), `{"text":"a"}`)
	}
}

func TestWriteThatWasNeverReadDidNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a call was read")
	}
	for script, want := range map[string]skill.Code{"exit 1": skill.ServiceUnavailable, "read call; exit 1": skill.ExecutionFailed} {
		f := newFixture(t, skill.Run{Process: []string{"sh", "-c", script}})
		f.SideEffects = skill.Effects{skill.Write}
		wantCode(t, f.open(t).Run(t.Context(), newCall(`{}`)), want)
	}
}

func TestShellPrograms(t *testing.T) {
	need(t, "sh")
	for name, tc := range map[string]struct {
		process bool
		script  string
		data    string
		code    skill.Code
	}{
		"a status field is data": {script: "#!/bin/sh\necho '{\"status\":\"shipped\"}'", data: `{"status":"shipped"}`},
		"byte order mark":        {script: "#!/bin/sh\nprintf '\\357\\273\\277[1]\\r\\n'", data: `[1]`},
		"background child":       {script: "#!/bin/sh\nsleep 3600 &\necho done", data: `"done"`},
		"endless output":         {script: "#!/bin/sh\nyes", code: skill.OutputInvalid},
		"no #! line":             {script: "echo hi", code: skill.ServiceUnavailable},
		"saved on Windows":       {script: "#!/bin/sh\r\necho hi\r\n", code: skill.ServiceUnavailable},
		"endless prints":         {process: true, script: "#!/bin/sh\nyes $(printf %01000d 0)", code: skill.OutputInvalid},
		"exit at start":          {process: true, script: "#!/bin/sh\nexit 3", code: skill.ExecutionFailed},
		"wrong type":             {process: true, script: "#!/bin/sh\nread l\necho '{\"status\":\"ok\",\"summary\":1}'", code: skill.OutputInvalid},
		"another call's line":    {process: true, script: "#!/bin/sh\nread l\necho '{\"status\":\"ok\",\"call_id\":\"c0\"}\n{\"status\":\"ok\",\"data\":1}'", data: `1`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, skill.Run{Command: []string{"./run"}})
			if tc.process {
				f.Run = skill.Run{Process: f.Run.Command}
			}
			f.write(t, "run", tc.script)
			if got := f.open(t).Run(t.Context(), newCall(`{}`)); tc.code != "" {
				wantCode(t, got, tc.code)
			} else {
				wantData(t, got, tc.data)
			}
		})
	}
}
