// Package inspect is the read side for operators: sessions, approvals, tasks and skills, as the
// command line and the console show them. Arguments are masked as their manifests ask.
package inspect

import (
	"github.com/skillbus/skillbus/internal/bus"
	"github.com/skillbus/skillbus/internal/catalog"
)

// Inspector reads a deployment. It is safe for concurrent use.
type Inspector struct {
	Bus     *bus.Bus
	Catalog *catalog.Catalog
}
