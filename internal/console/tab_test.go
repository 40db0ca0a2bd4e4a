package console_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skillbus/skillbus/internal/testbed"
	"github.com/skillbus/skillbus/internal/wire"
)

// tab is the console in headless Chromium. An exception or a breach of the content policy fails the test.
type tab struct {
	*rig
	ctx context.Context
}

func (r *rig) browse() *tab {
	r.T.Helper()
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" {
		r.T.Skip("Chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, quit := chromedp.NewExecAllocator(context.WithoutCancel(r.Ctx), options...)
	ctx, _ = chromedp.NewContext(ctx)
	r.T.Cleanup(quit)
	r.Must(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || m.Type == "error") && !strings.HasPrefix(m.Text, "Failed to load resource") {
				r.T.Errorf("the browser says: %s", m.Text)
			}
		}
	}()
	r.T.Cleanup(func() {
		quit()
		<-done
	})
	return &tab{r, ctx}
}

// until waits for a script to return "", or else fails with what it last returned.
func (t *tab) until(script string, args ...any) {
	t.T.Helper()
	ctx, cancel := context.WithTimeout(t.Ctx, 20*time.Second)
	defer cancel()
	t.Must(testbed.Poll(ctx, func() error {
		missing, err := chromedp.Run(t.ctx, chromedp.Evaluate[string](fmt.Sprintf("(%s)(...%s)", script, wire.JSON(args))))
		if err == nil && missing != "" {
			err = errors.New(missing)
		}
		return err
	}))
}

func (t *tab) load() { t.Must(chromedp.Do(t.ctx, chromedp.Navigate(t.url))) }

func (t *tab) signIn(key string) {
	t.T.Helper()
	t.load()
	t.fill("key", key)
	t.press("Sign in")
}

func (t *tab) open(page string) {
	t.T.Helper()
	t.until(`(page) => document.querySelector("nav") ? (location.hash = page, "") : "the menu is missing"`, page)
}

func (t *tab) sees(texts ...string) {
	t.T.Helper()
	for _, text := range texts {
		t.until(`(text) => document.body.innerText.includes(text) ? "" : "no " + text + " in:\n" + document.body.innerText`, text)
	}
}

// seesApprovalOf waits until the first approval has this argument. An answered one can linger beside its streamed reply.
func (t *tab) seesApprovalOf(argument string) {
	t.T.Helper()
	t.until(`(text) => document.querySelector(".approval dd")?.innerText === text ? "" : "no approval of " + text + " in:\n" + document.body.innerText`, argument)
}

// press clicks the first button, link or summary that starts with a label, in the dialog if one is open.
func (t *tab) press(label string) {
	t.T.Helper()
	t.until(`(label) => {
		const all = (document.querySelector("dialog") ?? document).querySelectorAll("button, a, summary");
		const found = [...all].find((e) => e.checkVisibility() && e.innerText.startsWith(label));
		return found ? (found.click(), "") : "no control " + label + " in:\n" + document.body.innerText;
	}`, label)
}

// fill takes the names of fields, each followed by its value.
func (t *tab) fill(pairs ...string) {
	t.T.Helper()
	for i := 0; i < len(pairs); i += 2 {
		t.until(`(name, value) => {
			const field = document.getElementsByName(name)[0];
			if (!field?.checkVisibility()) return "no field " + name;
			field.value = value;
			for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, {bubbles: true}));
			return "";
		}`, pairs[i], pairs[i+1])
	}
}

// say sends a message from the keyboard.
func (t *tab) say(message string) {
	t.T.Helper()
	t.until(`(name) => document.getElementsByName(name)[0]?.value.trim() === "" ? "" : "the last message is still there"`, "message")
	t.fill("message", message)
	t.Must(chromedp.Do(t.ctx, chromedp.SendKeys(chromedp.CSS("[name=message]"), "\r")))
}

const markup = `<mark>hi</mark><img src=x>`

// seesMarkupAsText wants the markup's characters on the page, and none of its elements.
func (t *tab) seesMarkupAsText(prefix string) {
	t.T.Helper()
	t.sees(prefix + markup)
	t.until(`(selector) => document.querySelector(selector)?.outerHTML ?? ""`, "mark, main img")
}
