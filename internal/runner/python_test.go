package runner_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/skillbus/skillbus/skill"
)

func pythonSkill(t *testing.T, source string) *fixture {
	need(t, "python3")
	t.Parallel()
	f := newFixture(t, skill.Run{Python: "email.py"}) // the name of a standard module
	f.write(t, "email.py", source)
	return f
}

func TestPythonAsyncWithSummaryAndValues(t *testing.T) {
	f := pythonSkill(t, "\uFEFF"+strings.ReplaceAll(`
import asyncio, dataclasses, datetime, decimal, email.utils
from prices import PRICE

@dataclasses.dataclass
class Order:
    day: datetime.date
    total: decimal.Decimal

async def execute(arguments, context):
    await asyncio.sleep(0)
    context.set_summary("one order")
    context.set_value("app", context["app"])
    return [Order(datetime.date(2026, 1, 2), decimal.Decimal(PRICE)), context["checkpoint"]]
`, "\n", "\r\n"))
	f.write(t, "prices.py", `PRICE = "0.10"`)
	got := f.open(t).Run(t.Context(), newCall(`{}`))
	wantData(t, got, `[{"day":"2026-01-02","total":"0.10"},null]`)
	if got.Summary != "one order" || string(got.NextContext["app"]) != `"shop"` {
		t.Errorf("summary %q, next context %s", got.Summary, got.NextContext)
	}
}

func TestPythonTracebackGoesToTheLog(t *testing.T) {
	f := pythonSkill(t, "def execute(arguments, context):\n    context['app'] = 'other'\n")
	got := f.open(t).Run(t.Context(), newCall(`{}`))
	if wantCode(t, got, skill.ExecutionFailed); got.Message != "the skill raised TypeError" {
		t.Errorf("message = %q", got.Message)
	}
	f.log.await(t, "line 2, in execute")
}

func TestPythonContextHasEveryField(t *testing.T) {
	f := pythonSkill(t, "def execute(arguments, context):\n    return sorted(context)\n")
	var names []string
	for field := range reflect.TypeFor[skill.Context]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, strconv.Quote(name))
	}
	slices.Sort(names)
	wantData(t, f.open(t).Run(t.Context(), newCall(`{}`)), "["+strings.Join(names, ",")+"]")
}

func TestPythonConvertsPydanticModels(t *testing.T) {
	f := pythonSkill(t, `
import array, datetime, enum, pydantic

class State(enum.Enum):
    SHIPPED = "shipped"

class Order(pydantic.BaseModel):
    state: State = State.SHIPPED
    link: pydantic.HttpUrl
    sales: dict[datetime.date, int] = {datetime.date(2026, 1, 2): 3}
    sizes: object = array.array("i", [1, 2])  # has tolist, as NumPy's arrays do

def execute(arguments, context):
    return Order(link="https://shop.test/a")
`)
	if exec.Command("python3", "-c", "from pydantic import TypeAdapter").Run() != nil {
		t.Skip("Pydantic 2 is not installed")
	}
	wantData(t, f.open(t).Run(t.Context(), newCall(`{}`)), `{"state":"shipped","link":"https://shop.test/a","sales":{"2026-01-02":3},"sizes":[1,2]}`)
}

func TestPythonCleansUpAfterACancel(t *testing.T) {
	for name, source := range map[string]string{"plain": `
import time
def execute(arguments, context):
    try:
        context.progress("started")
        time.sleep(3600)
    finally:
        print("cleaned up")
`, "async": `
import asyncio
async def execute(arguments, context):
    try:
        asyncio.get_running_loop().call_later(0.01, context.progress, "started")
        await asyncio.sleep(3600)
    finally:
        await asyncio.sleep(0)
        print("cleaned", "up")
`} {
		t.Run(name, func(t *testing.T) {
			f, call, started := pythonSkill(t, source), newCall(`{}`), make(reports)
			ctx, cancel := context.WithCancel(t.Context())
			call.Reporter = started
			go func() { <-started; cancel() }()
			wantCode(t, f.open(t).Run(ctx, call), skill.Cancelled)
			f.log.await(t, `stderr="cleaned up"`)
		})
	}
}

func TestPythonWithoutExecute(t *testing.T) {
	f := pythonSkill(t, "x = 1\n")
	wantCode(t, f.open(t).Run(t.Context(), newCall(`{}`)), skill.ExecutionFailed)
	f.log.await(t, "has no function execute")
}

func TestPythonVirtualEnvironment(t *testing.T) {
	f := pythonSkill(t, "import only_here\ndef execute(arguments, context):\n    return only_here.VALUE\n")
	if out, err := exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(f.Dir, ".venv")).CombinedOutput(); err != nil {
		t.Skipf("no venv module: %s", out)
	}
	packages, _ := filepath.Glob(filepath.Join(f.Dir, ".venv/lib/*/site-packages"))
	if len(packages) == 0 {
		t.Skip("the environment has another layout")
	}
	f.write(t, strings.TrimPrefix(packages[0], f.Dir)+"/only_here.py", "VALUE = 7")
	wantData(t, f.open(t).Run(t.Context(), newCall(`{}`)), `7`)
}
