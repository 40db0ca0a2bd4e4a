package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
	"github.com/skillbus/skillbus/internal/launch"
)

type batchCommand struct {
	File     string `arg:"" placeholder:"FILE.jsonl" help:"One request a line, each with an optional \"session\"."`
	Out      string `placeholder:"FILE" help:"Where the replies go (default: FILE.replies.jsonl)."`
	App      string `default:"cli" help:"The app to speak as."`
	Parallel uint16 `default:"1000" help:"How many requests may be under way."`
}

func (*batchCommand) Help() string {
	return `Lines of one session run in order; a line with no session gets a new one. If the command
is stopped, the same command goes on where it was. To run a file anew, delete its replies.
Exits with 0 only if every reply is ok.

Example:

	echo '{"message": "What is 500 * 4?", "metadata": {"row": 7}}' > sums.jsonl
	skillbus batch sums.jsonl`
}

func (c *batchCommand) Run(ctx context.Context, console *launch.Console, root *root) error {
	if err := event.CheckName("app", c.App); err != nil {
		return err
	}
	jobs, err := readJobs(c.File)
	if err != nil {
		return err
	}
	r, err := dial(ctx, root.Bus("skillbus", root.logger(console)))
	if err != nil {
		return err
	}
	defer r.close()
	if c.Out == "" {
		c.Out = strings.TrimSuffix(c.File, filepath.Ext(c.File)) + ".replies.jsonl"
	}
	replies, err := openReplies(c.Out, c.App)
	if err != nil {
		return err
	}
	defer replies.close()
	queues := replies.remaining(jobs)

	t := &transcript{console: console}
	working, finished := context.WithCancel(ctx)
	var side errgroup.Group
	side.Go(func() error { r.noteOutages(working, t); return nil })
	side.Go(func() error { return showProgress(working, t, replies, len(jobs)) })
	err = c.send(ctx, r, t, queues, replies)
	finished()
	err = cmp.Or(err, side.Wait(), replies.sync())

	done, failed := replies.tally()
	t.note("%d of %d done, %d not ok. The replies are in %s.", done, len(jobs), failed, c.Out)
	switch {
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted; the same command goes on from here")
	case err != nil:
		return fmt.Errorf("%w; the same command goes on from here", err)
	case failed > 0:
		return launch.ErrReported
	}
	return nil
}

// send keeps one request of each session under way, and writes its reply before it sends the next.
// Whatever was sent and not written is thus among the few that its session knows for a repeat.
func (c *batchCommand) send(ctx context.Context, r *remote, t *transcript, queues [][]*job, replies *replyFile) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(int(max(c.Parallel, 1)))
	onEvent := client.OnEvent(func(e event.Event) {
		if e.Type == event.ApprovalNeeded {
			t.event(e)
			t.howToApprove(&e)
		}
	})
	for _, queue := range queues {
		group.Go(func() error {
			for _, j := range queue {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				reply, err := r.client.Session(c.App, j.Session).Ask(ctx, j.Request, client.Batch(), onEvent)
				if err == nil {
					err = replies.add(placedReply{j.line, c.App, j.Session, reply})
				}
				if err != nil {
					return fmt.Errorf("line %d: %w", j.line, err)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// showProgress also syncs the replies, so that a power cut loses fewer than a session remembers.
func showProgress(ctx context.Context, t *transcript, replies *replyFile, total int) error {
	began, live := time.Now(), isTerminal(t.console.Err)
	before, _ := replies.tally()
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for n := 1; ; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if err := replies.sync(); err != nil {
			return err
		}
		done, failed := replies.tally()
		text := fmt.Sprintf("%d of %d done, %d not ok", done, total, failed)
		if done > before {
			text += ", about " + span(time.Since(began)/time.Duration(done-before)*time.Duration(total-done)) + " to go"
		}
		if live {
			t.status(text)
		} else if n%20 == 0 {
			t.note("%s", text)
		}
	}
}
