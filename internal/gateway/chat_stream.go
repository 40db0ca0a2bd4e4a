package gateway

import (
	"context"
	"strings"

	"github.com/skillbus/skillbus/client"
	"github.com/skillbus/skillbus/event"
)

const chunkObject = "chat.completion.chunk"

// stream stays open while an approval waits, so that a chat UI shows what comes of it.
func (t *completion) stream(ctx context.Context, broken func()) error {
	out := newStream(t.w, broken)
	defer out.close()
	send := func(c choice, d *details) {
		chunk := t.answer(chunkObject, c)
		chunk.Skillbus = d
		out.send("", chunk)
	}
	say := func(text string, d *details) {
		if text != "" {
			send(choice{Delta: &words{Content: text}}, d)
		}
	}
	open := func() { send(choice{Delta: &words{Role: "assistant"}}, t.details(event.Event{})) }
	var text ink
	reply, err := t.follow(ctx, open, func(e event.Event) bool {
		switch e.Type {
		case event.CallStarted:
			text.endParagraph()
		case event.ApprovalNeeded:
			say(text.aside(t.approvalNotice(e)), t.details(e))
		}
		return true
	}, client.OnDelta(func(d event.Delta) { say(text.delta(d), nil) }))
	if !out.begun() {
		return err
	}
	if why := failure(reply); why != nil {
		err = why
	}
	if err != nil {
		out.send("", t.explain(t.r, err).body())
		return nil
	}
	say(text.finish(reply.Text), nil)
	last := t.details(reply)
	if text.paragraphs > 1 {
		last.Text = &reply.Text
	}
	send(choice{Delta: &words{}, FinishReason: new("stop")}, last)
	if t.asked.StreamOptions.IncludeUsage {
		usage := t.answer(chunkObject)
		usage.Usage = &reply.Usage
		out.send("", usage)
	}
	out.write([]byte("data: [DONE]\n\n"))
	return nil
}

const restartNotice = "[The text above was cut off. The answer starts again.]"

// ink turns deltas, which can be lost or start again, into text that can only be added to.
// Each method returns what to add.
type ink struct {
	// shown is the open paragraph. The present attempt has written its first offset bytes.
	shown           []byte
	attempt, offset int
	paragraphs      int
}

func (k *ink) delta(d event.Delta) string {
	if d.Attempt > k.attempt {
		k.attempt, k.offset = d.Attempt, 0
	}
	if d.Attempt < k.attempt || d.Offset != k.offset {
		return "" // stale, or after a gap, which finish fills
	}
	return k.write(d.Text)
}

// write adds nothing while a new attempt says the same as the last, and owns up once it differs.
func (k *ink) write(text string) string {
	same := min(len(k.shown)-k.offset, len(text))
	if string(k.shown[k.offset:k.offset+same]) != text[:same] {
		return k.restart(string(k.shown[:k.offset]) + text)
	}
	k.offset += len(text)
	added, fresh := text[same:], len(k.shown) == 0
	if k.shown = append(k.shown, added...); fresh && added != "" {
		return k.paragraph(added)
	}
	return added
}

func (k *ink) restart(text string) string {
	return k.aside(restartNotice) + k.write(text)
}

func (k *ink) paragraph(text string) string {
	if k.paragraphs++; k.paragraphs > 1 {
		return "\n\n" + text
	}
	return text
}

// endParagraph lets stand what the model said before it called a skill.
func (k *ink) endParagraph() { k.shown, k.offset = nil, 0 }

func (k *ink) aside(text string) string {
	k.endParagraph()
	return k.paragraph(text)
}

// finish makes the text end with the reply's, which is final.
func (k *ink) finish(text string) string {
	k.offset = 0
	switch shown := string(k.shown); {
	case strings.HasPrefix(text, shown):
		return k.write(text)
	case strings.TrimSpace(text) == strings.TrimSpace(shown):
		return ""
	}
	return k.restart(text)
}
