package manifest

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

func TestTheManualIsCompleteAndItsExamplesLoad(t *testing.T) {
	var manual []byte
	for _, page := range []string{"skills.md", "workflows.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	examples := regexp.MustCompile("(?s)```yaml\\s+(name:.*?)```").FindAllSubmatch(manual, -1)
	if len(examples) == 0 {
		t.Fatal("no examples")
	}
	for _, example := range examples {
		mustParse(t, string(example[1]))
	}
	for _, fields := range []reflect.Type{reflect.TypeFor[skill.Manifest](), reflect.TypeFor[skill.Step](), reflect.TypeFor[skill.Context]()} {
		for field := range fields.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(string(manual), "`"+name+"`") {
				t.Errorf("the manual lacks %s", name)
			}
		}
	}
}
