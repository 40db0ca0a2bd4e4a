package calculate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/apd/v3"
)

const (
	exactDigits = 1000 // sums, products and whole powers are exact up to this length
	roughDigits = 50   // quotients, roots and logarithms are worked to this length
	shownDigits = 30   // a rounded result is cut to this, so that 1/3*3 is 1
	maxExponent = 999  // this also bounds the time that a step takes
)

var (
	exact = newContext(exactDigits)
	rough = newContext(roughDigits)
	shown = newContext(shownDigits)

	zero        = apd.New(0, 0)
	maxPower    = apd.New(1, 6)
	pi, _, _    = apd.NewFromString("3.1415926535897932384626433832795028841971693993751")
	euler, _, _ = apd.NewFromString("2.7182818284590452353602874713526624977572470937000")

	errRange     = fmt.Errorf("a number is too large or too small; the range is 1e-%d to 1e%d", maxExponent, maxExponent)
	errZero      = errors.New("division by zero")
	errUndefined = errors.New("the result is not a real number")
)

func newContext(digits uint32) *apd.Context {
	return &apd.Context{Precision: digits, MaxExponent: maxExponent, MinExponent: -maxExponent, Traps: apd.DefaultTraps}
}

type (
	unary  func(result, x *apd.Decimal) (apd.Condition, error)
	binary func(result, x, y *apd.Decimal) (apd.Condition, error)
)

// arithmetic remembers the first error, and whether any step lost digits. It never changes an operand.
type arithmetic struct {
	err     error
	rounded bool
}

func (a *arithmetic) fail(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *arithmetic) apply(op binary, x, y *apd.Decimal) *apd.Decimal {
	if a.err != nil {
		return zero
	}
	result := new(apd.Decimal)
	condition, err := op(result, x, y)
	switch {
	case condition.DivisionByZero(), condition.DivisionUndefined():
		a.fail(errZero)
	case condition.InvalidOperation(), err == nil && result.Form != apd.Finite:
		a.fail(errUndefined)
	case err != nil:
		a.fail(errRange)
	default:
		a.rounded = a.rounded || condition.Inexact()
		return result
	}
	return zero
}

func (a *arithmetic) applyUnary(op unary, x *apd.Decimal) *apd.Decimal {
	return a.apply(func(result, x, _ *apd.Decimal) (apd.Condition, error) { return op(result, x) }, x, nil)
}

// settle drops the guard digits of an approximate value, which would make floor(1/3*3) zero.
func (a *arithmetic) settle(x *apd.Decimal) *apd.Decimal {
	if !a.rounded {
		return x
	}
	return a.applyUnary(shown.Round, x)
}

func (a *arithmetic) format(x *apd.Decimal) string {
	var result apd.Decimal
	result.Reduce(a.settle(x))
	// Zeros are not spelled out where they are too many to count, or would pass for known digits.
	magnitude := result.NumDigits() + int64(result.Exponent)
	if result.Exponent > shownDigits || magnitude < -shownDigits || a.rounded && magnitude > shownDigits {
		return result.Text('e')
	}
	return result.Text('f')
}

func divide(result, x, y *apd.Decimal) (apd.Condition, error) {
	// The extra room keeps the quotient of a long number exact.
	return newContext(uint32(min(roughDigits+x.NumDigits(), exactDigits))).Quo(result, x, y)
}

// modulo has the sign of y, as in mathematics and spreadsheets.
func modulo(result, x, y *apd.Decimal) (apd.Condition, error) {
	if y.IsZero() {
		return apd.DivisionByZero, errZero
	}
	condition, err := exact.Rem(result, x, y)
	if err != nil || result.IsZero() || result.Negative == y.Negative {
		return condition, err
	}
	return exact.Add(result, result, y)
}

func power(result, x, y *apd.Decimal) (apd.Condition, error) {
	var size, fraction apd.Decimal
	if size.Abs(y).Cmp(maxPower) > 0 {
		return apd.Overflow, errRange
	}
	if y.Modf(nil, &fraction); fraction.IsZero() {
		return exact.Pow(result, x, y)
	}
	return roughly(func(result, x *apd.Decimal) (apd.Condition, error) { return rough.Pow(result, x, y) })(result, x)
}

// roughly shortens the operand first. On a long one apd's series are slow, and that of
// ln(1+1e-990) underflows and never ends.
func roughly(op unary) unary {
	return func(result, x *apd.Decimal) (apd.Condition, error) {
		var short apd.Decimal
		lost, err := rough.Round(&short, x)
		if err != nil {
			return lost, err
		}
		condition, err := op(result, &short)
		return condition | lost, err
	}
}

var (
	constants = map[string]*apd.Decimal{"pi": pi, "e": euler}
	smooth    = map[string]unary{
		"abs": exact.Abs, "sqrt": roughly(rough.Sqrt), "exp": roughly(rough.Exp), "ln": roughly(rough.Ln), "log10": roughly(rough.Log10),
	}
	stepped = map[string]unary{"floor": exact.Floor, "ceil": exact.Ceil}
)

// call gives the value of a function, or with no arguments a constant.
func (a *arithmetic) call(name string, x []*apd.Decimal) *apd.Decimal {
	switch n := len(x); {
	case n == 0 && constants[name] != nil:
		a.rounded = true
		return constants[name]
	case n == 1 && smooth[name] != nil:
		return a.applyUnary(smooth[name], x[0])
	case n == 1 && stepped[name] != nil:
		return a.applyUnary(stepped[name], a.settle(x[0]))
	case n == 1 && name == "round":
		return a.round(x[0], zero)
	case n == 2 && name == "round":
		return a.round(x[0], x[1])
	case n == 2 && name == "pow":
		return a.apply(power, x[0], x[1])
	case n > 0 && name == "min":
		return slices.MinFunc(x, (*apd.Decimal).Cmp)
	case n > 0 && name == "max":
		return slices.MaxFunc(x, (*apd.Decimal).Cmp)
	}
	a.fail(fmt.Errorf("cannot use %.20q so; there are pi, e, abs(x), sqrt(x), exp(x), ln(x), log10(x), "+
		"floor(x), ceil(x), round(x), round(x, places), pow(x, y), min(x, ...) and max(x, ...)", name))
	return zero
}

// round rounds halves away from zero, as a till does.
func (a *arithmetic) round(x, places *apd.Decimal) *apd.Decimal {
	n, err := places.Int64()
	if err != nil || n < -roughDigits || n > roughDigits {
		a.fail(fmt.Errorf("round takes a whole number of places, at most %d", roughDigits))
	}
	return a.applyUnary(func(result, x *apd.Decimal) (apd.Condition, error) {
		condition, err := exact.Quantize(result, x, int32(-n))
		return condition &^ apd.Inexact, err // the digits were dropped on purpose
	}, a.settle(x))
}
