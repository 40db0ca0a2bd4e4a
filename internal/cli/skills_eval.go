package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/skillbus/skillbus/internal/authoring/evaluate"
	"github.com/skillbus/skillbus/internal/launch"
)

type skillsEval struct {
	File string `arg:"" help:"Lines like {\"message\": \"Where is my parcel?\", \"skills\": [\"order_status\"]}."`
	agentSkills
	Model            bool    `help:"Also ask the agent's model, and count its picks. No skill is run."`
	Selection        string  `enum:"on,off,both" default:"on" help:"With --model: offer the selected skills (on), all of them (off), or compare (both)."`
	Concurrency      int     `default:"4" help:"Model requests at once."`
	MinRecall        float64 `placeholder:"0.9" help:"Exit with 1 below this recall."`
	MinAccuracy      float64 `placeholder:"0.9" help:"Exit with 1 below this pick accuracy."`
	MaxFalseTriggers float64 `default:"1" help:"Exit with 1 above this rate of false triggers."`
	format
}

func (c *skillsEval) Validate() error {
	limits := []float64{c.MinRecall, c.MinAccuracy, c.MaxFalseTriggers}
	if !(slices.Min(limits) >= 0 && slices.Max(limits) <= 1) {
		return errors.New("a limit is a share from 0 to 1")
	}
	if !c.Model && (c.Selection != "on" || c.MinAccuracy > 0 || c.MaxFalseTriggers < 1) {
		return errors.New("--selection, --min-accuracy and --max-false-triggers need --model")
	}
	return nil
}

type evaluation struct {
	evaluate.Selection
	Picks []evaluate.Picks `json:"picks,omitempty"`
}

func (c *skillsEval) Run(ctx context.Context, console *launch.Console, root *root) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	agent, err := c.open(ctx, console, root)
	if err != nil {
		return err
	}
	defer agent.Close()
	cases, err := agent.Read(c.File, file)
	if err != nil {
		return err
	}
	var e evaluation
	if e.Selection, err = agent.Select(ctx, cases); err != nil {
		return err
	}
	for _, mode := range []string{"on", "off"} {
		if c.Model && (c.Selection == mode || c.Selection == "both") {
			picks, err := agent.Pick(ctx, cases, mode == "on", c.Concurrency)
			if err != nil {
				return err
			}
			e.Picks = append(e.Picks, picks)
		}
	}
	if c.JSON {
		err = printJSON(console.Out, e)
	} else {
		err = e.print(console)
	}
	return errors.Join(err, c.shortfall(e))
}

// shortfall judges the first set of picks: with both, selection off is only for comparison.
func (c *skillsEval) shortfall(e evaluation) error {
	switch {
	case e.Recall.Rate < c.MinRecall:
		return fmt.Errorf("the recall is below %v", c.MinRecall)
	case !c.Model:
	case e.Picks[0].Accuracy.Rate < c.MinAccuracy:
		return fmt.Errorf("the pick accuracy is below %v", c.MinAccuracy)
	case c.MaxFalseTriggers < 1 && e.Picks[0].FalseTriggers.Of == 0:
		return errors.New(`false triggers cannot be measured: no case has "skills": []`)
	case e.Picks[0].FalseTriggers.Rate > c.MaxFalseTriggers:
		return fmt.Errorf("the rate of false triggers is above %v", c.MaxFalseTriggers)
	}
	return nil
}

// shownRows is how many misses or confusions a person is shown. --json has them all.
const shownRows = 10

func (e evaluation) print(console *launch.Console) error {
	method := "words"
	if e.Embeddings {
		method = "words and embeddings"
	}
	fmt.Fprintf(console.Out, "Recall %v among %s, by %s.\n", e.Recall, count(e.Skills, "skill"), method)
	err := section(console, table[evaluate.Miss]{header: "NOT OFFERED\tMESSAGE", row: func(m evaluate.Miss) []any {
		return []any{strings.Join(m.Skills, ", "), brief(m.Message, 80)}
	}}, e.Misses)
	onOff := map[bool]string{true: "on", false: "off"}
	err = cmp.Or(err, section(console, table[evaluate.Picks]{header: "SELECTION\tPICK ACCURACY\tFALSE TRIGGERS\tPROMPT TOKENS", row: func(p evaluate.Picks) []any {
		return []any{onOff[p.Selection], p.Accuracy, p.FalseTriggers, fmt.Sprintf("%.0f", p.PromptTokens)}
	}}, e.Picks))
	for _, p := range e.Picks {
		err = cmp.Or(err, section(console, table[confusion]{header: "NEEDED\tCALLED\tTIMES, SELECTION " + strings.ToUpper(onOff[p.Selection]),
			row: func(c confusion) []any { return []any{c.needed, c.called, c.times} }}, confusions(p)))
	}
	return err
}

func section[T any](console *launch.Console, t table[T], rows []T) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(console.Out)
	err := t.print(console, format{}, rows[:min(len(rows), shownRows)])
	if len(rows) > shownRows {
		fmt.Fprintf(console.Out, "… and %d more; --json has them all.\n", len(rows)-shownRows)
	}
	return err
}

type confusion struct {
	needed, called string
	times          int
}

// confusions lists the cells off the matrix's diagonal, fullest first.
func confusions(p evaluate.Picks) (cells []confusion) {
	for needed, row := range p.Confusion {
		for called, times := range row {
			if needed != called {
				cells = append(cells, confusion{needed, called, times})
			}
		}
	}
	slices.SortFunc(cells, func(a, b confusion) int {
		return cmp.Or(b.times-a.times, cmp.Compare(a.needed, b.needed), cmp.Compare(a.called, b.called))
	})
	return cells
}
