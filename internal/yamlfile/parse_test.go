package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestPastedTextNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\na: 1\n```\n":        "f:1: YAML cannot start with `",
		"a:\n\tb: 1\n":                "f:2: this line is indented with a tab",
		"a: 1\nb:\u00a0x\nc: 2\n":     "f:2: this line has a no-break",
		"a:\n  b:\u00a0x\n":           "f:2: this line has a no-break",
		"a:\n  -\u00a0x\n":            "f:2: this line has a no-break",
		"a:\n\u00a0\u00a0b: 1\n":      "f:2: this line has a no-break",
		"a: {b:\u3000x}\n":            "f:1: this line has a no-break",
		"a: 3\u00a0kg of `x`\n":       "<nil>",
		"a: |\n  \u3000text\n  ```\n": "<nil>",
		"a: \"Note:\u00a0quoted\"\n":  "<nil>",
	} {
		if _, err := Parse("f", []byte(text)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v; want %s", text, err, want)
		}
	}
}
