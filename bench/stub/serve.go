package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skillbus/skillbus/internal/model/modeltest"
)

type serve struct {
	Address string        `arg:""`
	Delay   time.Duration `help:"How long the model takes."`
}

func (s *serve) Run(ctx context.Context) error {
	seen, err := lru.New[string, struct{}](10_000)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/v1/", lastTurnOnly(&modeltest.Server{Delay: s.Delay}))
	mux.HandleFunc("/echo", echo)
	mux.HandleFunc("/once", func(w http.ResponseWriter, r *http.Request) {
		if repeat, _ := seen.ContainsOrAdd(r.Header.Get("Idempotency-Key"), struct{}{}); repeat {
			log.Fatalf("the effectful call %s ran twice", r.Header.Get("Skillbus-Call")) // which fails the trial
		}
		echo(w, r)
	})
	server := &http.Server{Addr: s.Address, Handler: mux}
	context.AfterFunc(ctx, func() { server.Close() })
	return server.ListenAndServe()
}

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// lastTurnOnly cuts earlier turns out of a request without parsing them. The model shares the
// cores with what is measured, and its answer depends on the last turn alone.
func lastTurnOnly(model http.Handler) http.HandlerFunc {
	list, user := []byte(`"messages":[`), []byte(`{"role":"user"`) // neither can stand inside a JSON string
	return func(w http.ResponseWriter, r *http.Request) {
		buffer := bodies.Get().(*bytes.Buffer)
		buffer.Reset()
		if _, err := buffer.ReadFrom(r.Body); err != nil {
			return
		}
		body := buffer.Bytes()
		start, last := bytes.Index(body, list), bytes.LastIndex(body, user)
		if start < 0 || last < start {
			http.Error(w, "the request has no user message that starts with its role", http.StatusBadRequest)
			return
		}
		body = slices.Concat(body[:start+len(list)], body[last:])
		bodies.Put(buffer)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		model.ServeHTTP(w, r)
	}
}

// echoed is what every stub skill takes and returns.
type echoed struct {
	Text string `json:"text"`
	// Bytes asks for that much Padding.
	Bytes   int    `json:"bytes,omitempty"`
	Padding string `json:"padding,omitempty"`
}

// echo answers after the time in the query's sleep.
func echo(w http.ResponseWriter, r *http.Request) {
	var e echoed
	if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if d, err := time.ParseDuration(r.URL.Query().Get("sleep")); err == nil {
		select {
		case <-time.After(d):
		case <-r.Context().Done():
			return
		}
	}
	e.Padding = strings.Repeat("ten bytes ", e.Bytes/10)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(e) // a caller that has left needs no answer
}
