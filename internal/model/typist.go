package model

import "strings"

// typist passes an answer on while it is written, and holds back what may be reasoning or a call.
// A nil typist does nothing.
type typist struct {
	onText   func(attempt, offset int, text string)
	holdJSON bool
	attempt  int
	sent     string // in this attempt
	stale    bool   // what was sent is no longer part of the answer

	start    int  // where the answer begins in the content
	searched int  // how much of the content holds no closing think tag
	closed   bool // that tag has been seen
}

// begin prepares for a new reply. The text shown stays until there is another to show.
func (t *typist) begin() {
	if t != nil {
		t.stale, t.start, t.searched, t.closed = true, 0, 0, false
	}
}

// follow is given the reply's content each time that it may have grown.
func (t *typist) follow(content string) {
	if t == nil {
		return
	}
	if !t.closed {
		if i := strings.Index(content[t.searched:], thinkClose); i >= 0 {
			t.closed = true
			before := trimStart(content[:t.searched+i])
			if strings.HasPrefix(before, thinkOpen) || !quotesTag(before) {
				t.start = t.searched + i + len(thinkClose)
				if !t.stale {
					t.settle("") // what was shown was reasoning
					t.stale = true
				}
			}
		}
		t.searched = max(len(content)-len(thinkClose), 0)
	}
	text := trimStart(content[t.start:])
	t.start = len(content) - len(text)
	if !t.stale || !agree(text, thinkOpen) && (!t.holdJSON || !mayBeJSON(text)) {
		t.show(text)
	}
}

// settle makes the pieces of the last attempt add up to the final text.
func (t *typist) settle(text string) {
	if t != nil {
		t.stale = t.stale || !strings.HasPrefix(text, t.sent)
		t.show(text)
	}
}

// show sends what text adds to the text sent, or all of it under a new attempt.
func (t *typist) show(text string) {
	restart := t.stale && t.sent != ""
	if restart {
		t.attempt++
		t.sent = ""
	}
	if restart || len(text) > len(t.sent) {
		t.onText(t.attempt, len(t.sent), text[len(t.sent):])
	}
	t.sent, t.stale = text, false
}

func (t *typist) shown() string {
	if t == nil {
		return ""
	}
	return t.sent
}
