package gateway

import (
	_ "embed"
	"encoding/json"
	"sync"

	"github.com/skillbus/skillbus/internal/yamlfile"
)

//go:embed openapi.yaml
var openAPISource []byte

// openAPI returns the document as JSON. A test reads it, so it cannot be broken.
var openAPI = sync.OnceValue(func() (document json.RawMessage) {
	if f, err := yamlfile.Parse("openapi.yaml", openAPISource); err == nil {
		_ = f.Decode(&document)
	}
	return document
})
