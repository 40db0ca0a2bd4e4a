package calculate

import (
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillbus/skillbus/skill"
)

func TestResults(t *testing.T) {
	// A leading ~ marks a result that must be reported as rounded.
	for expression, want := range map[string]string{
		"500*4": "2000", "0.1 + 0.2": "0.3", "1-2-3": "-4", "2+3*4": "14", "8/4/2": "1", "1.10*3 =": "3.3",
		"-2^2": "-4", "2^3^2": "512", "2**-2": "0.25", "(-2)^3": "-8", "-0": "0", "0*-1": "0", ".5+1E3": "1000.5",
		"2^100": "1267650600228229401496703205376", "2^200/2^199": "2", "10^100": "1e+100", "1e-40": "1e-40",
		"9007199254740993+1": "9007199254740994", "（1＋2）×3÷2−1": "3.5",
		"10 % 3": "1", "10 mod 4": "2", "-7 mod 3": "2", "7 % (-3)": "-2", "15% of 240": "36", "240 * 15%": "36", "1 + 240 * 15%": "37", "50%": "0.5",
		"sqrt(144)": "12", "ABS(-3)": "3", "max(1, 7, 3) - min(4, 2)": "5", "pow(2, 10)": "1024",
		"round(2.5)": "3", "round(-2.675, 2)": "-2.68", "round(1250, -2)": "1300", "round(0.004, 1)": "0",
		"floor(-1.5)": "-2", "ceil(1.2)": "2", "floor(0.05)": "0", "ceil(0.05)": "1",
		"1/3": "~0.333333333333333333333333333333", "1/3*3": "~1", "floor(1/3*3)": "~1", "round(10/3, 2)": "~3.33",
		"sqrt(2)": "~1.41421356237309504880168872421", "ln(e)": "~1", "9^0.5": "~3", "log10(1000)": "~3",
		"ln(1+1e-990)": "~0", "2*pi": "~6.28318530717958647692528676656", "1e40/3": "~3.33333333333333333333333333333e+39",
	} {
		out, err := evaluate(expression)
		if out.Rounded {
			out.Result = "~" + out.Result
		}
		if err != nil || out.Result != want {
			t.Errorf("%s = %s, %v; want %s", expression, out.Result, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"9^9^9": "too large", "9^99999": "too large", "0.1^99999": "too small", "exp(1e9)": "too large", "1e999999": "out of range",
		"1/0": "division by zero", "5 % 0": "division by zero", "0/0": "division by zero", "sqrt(-1)": "not a real", "ln(0)": "not a real", "(-8)^0.5": "not a real",
		"": "ends where a number", "(1": "closing bracket", "1 2": "want an operator", "1.2.3": "not a number", "2²": "want an operator",
		"1,000+1": "thousands", "200 + 10%": "two ways", "10% - 3": "two ways", "round(1, 0.5)": "whole number",
		"log(10)": "log10(x)", "nan": "cannot use", "__import__('os')": "want a number",
		strings.Repeat("(", 100) + "1": "nested", strings.Repeat("-", 100) + "1": "nested", strings.Repeat("1+", 2000): "longer",
	} {
		got, err := New().Run(t.Context(), &skill.Call{Arguments: []byte(`{"expression":"` + expression + `"}`)})
		if err != nil || got.Code != skill.InputInvalid || !strings.Contains(got.Message, want) {
			t.Errorf("%.30s: %+v, %v; want input_invalid with %q", expression, got, err, want)
		}
	}
}

func TestAgreesWithFractions(t *testing.T) {
	number := rapid.StringMatching(`-?[1-9][0-9]{0,24}\.[0-9]{1,25}`)
	fraction := func(s string) *big.Rat { r, _ := new(big.Rat).SetString(s); return r }
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := number.Draw(t, "a"), number.Draw(t, "b"), number.Draw(t, "c")
		want := fraction(a)
		want.Sub(want.Mul(want, fraction(b)), fraction(c))
		out, err := evaluate(a + "*" + b + "-" + c)
		if err != nil || out.Rounded || fraction(out.Result).Cmp(want) != 0 {
			t.Fatalf("got %+v, %v; want %s", out, err, want.FloatString(50))
		}
	})
}

func TestExtremesEndInANumberOrAnError(t *testing.T) {
	values := []string{"0", "1", "-1", "0.5", "1e999", "-1e999", "1e-999", "(1+1e-990)", "(1-1e-990)", "(1+1e-49)", "9^999", "2300", "-2300", "999999"}
	forms := []string{"x/y", "x mod (y)", "x^y", "sqrt(x*y)", "exp(x*y)", "ln(x*y)", "log10(x/y)", "round(x, y)", "ceil(x+y)"}
	for _, form := range forms {
		for _, x := range values {
			for _, y := range values {
				expression := strings.NewReplacer("exp", "exp", "x", x, "y", y).Replace(form)
				out, err := evaluate(expression)
				if _, ok := new(big.Rat).SetString(out.Result); err == nil && !ok {
					t.Errorf("%s = %q", expression, out.Result)
				}
			}
		}
	}
}

func BenchmarkCalculate(b *testing.B) {
	run, call := New().Run, &skill.Call{Arguments: []byte(`{"expression":"500*4"}`)}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := run(b.Context(), call); err != nil {
			b.Fatal(err)
		}
	}
}
