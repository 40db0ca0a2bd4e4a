package gateway

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/skillbus/skillbus/internal/testbed"
)

// Every response and event that a test of this package reads is checked against the document.

func operations() map[string]gjson.Result {
	all := map[string]gjson.Result{}
	for path, item := range gjson.GetBytes(openAPI(), "paths").ForEach {
		for method, operation := range item.ForEach {
			if method.Str != "parameters" {
				all[strings.ToUpper(method.Str)+" "+path.Str] = operation
			}
		}
	}
	return all
}

func TestTheDocumentListsTheRoutes(t *testing.T) {
	t.Parallel()
	served := append(slices.Collect(maps.Keys(new(gateway).routes())), "GET /v1/openapi.json")
	slices.Sort(served)
	equal(t, "routes", strings.Join(slices.Sorted(maps.Keys(operations())), "\n"), strings.Join(served, "\n"))
	g := start(testbed.New(t), withKeys).as("")
	equal(t, "version", g.want(200, "GET /v1/openapi.json", "").text("openapi"), "3.1.0")
	for route := range new(gateway).routes() {
		g.want(401, strings.NewReplacer("{", "", "}", "").Replace(route), "")
	}
}

// schemas are the document's, made to refuse a field that they do not list.
var schemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	document, _ := jsonschema.UnmarshalJSON(bytes.NewReader(openAPI()))
	listed := document.(map[string]any)["components"].(map[string]any)["schemas"].(map[string]any)
	for _, schema := range listed {
		schema.(map[string]any)["additionalProperties"] = false
	}
	compiler, compiled := jsonschema.NewCompiler(), map[string]*jsonschema.Schema{}
	_ = compiler.AddResource("openapi.json", document)
	for name := range listed {
		compiled[name] = compiler.MustCompile("openapi.json#/components/schemas/" + name)
	}
	return compiled
})

func checkSchema(t testing.TB, name, text string) {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = schemas()[name].Validate(value)
	}
	if err != nil {
		t.Errorf("%.600s is no %s: %v", text, name, err)
	}
}

func checkResponse(t testing.TB, r *http.Response, body []byte) {
	t.Helper()
	mux, all := http.NewServeMux(), operations()
	for route := range all {
		mux.Handle(route, http.NotFoundHandler())
	}
	_, route := mux.Handler(r.Request)
	operation, documented := all[route]
	if !documented {
		return
	}
	target := func(ref gjson.Result) string { return last(strings.Split(ref.Get("$ref").Str, "/")) }
	response := operation.Get("responses." + strconv.Itoa(r.StatusCode))
	if r.StatusCode >= 400 {
		response = operation.Get("responses.default")
	}
	if name := target(response); name != "" {
		response = gjson.GetBytes(openAPI(), "components.responses."+name)
	}
	schema := response.Get("content." + r.Header.Get("Content-Type") + ".schema")
	if !schema.Exists() {
		t.Errorf("%s: the document has no response %d", route, r.StatusCode)
	} else if name := target(schema); name != "" {
		checkSchema(t, name, string(body))
	}
}

func checkEvent(t testing.TB, e sent) {
	t.Helper()
	switch {
	case e.data == "[DONE]":
	case strings.HasPrefix(e.data, `{"error"`):
		checkSchema(t, "Error", e.data)
	case e.name == "":
		checkSchema(t, "ChatAnswer", e.data)
	case e.name == "delta":
		checkSchema(t, "Delta", e.data)
	default:
		checkSchema(t, "Event", e.data)
	}
}
