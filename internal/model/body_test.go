package model

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/model/serve"
)

func TestSharedBuffersNeverMixPrompts(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.ContentLength > 1<<20 { // refused while the client is still sending it
					serve.Error(w, http.StatusForbidden, "no")
					return
				}
				body, _ := io.ReadAll(r.Body)
				serve.Reply{Text: gjson.GetBytes(body, "messages.0.content").Str}.Write(w, false)
			}))
			if server.EnableHTTP2 = http2; http2 {
				server.StartTLS()
			} else {
				server.Start()
			}
			defer server.Close()

			var callers sync.WaitGroup
			for _, letter := range "abcdefgh" {
				client, err := New(Endpoint{BaseURL: server.URL, Model: "m"}, nil, nil)
				if err != nil {
					t.Fatal(err)
				}
				defer client.Close()
				client.doer.transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
				callers.Go(func() {
					for _, size := range []int{10, writeBufferBytes, 2 << 20, 200 << 10, 10, 5000} {
						request := say(strings.Repeat(string(letter), size))
						request.Wait = 0
						answer, err := Chain{client}.Complete(t.Context(), request)
						if refused := size > 1<<20; refused != (err != nil) || !refused && answer.Message.Text != request.Messages[0].Text {
							t.Errorf("%d times %c came back as %.20q (%d bytes), %v", size, letter, answer.Message.Text, len(answer.Message.Text), err)
						}
					}
				})
			}
			callers.Wait()
		})
	}
}
