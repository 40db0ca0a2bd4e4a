package calculate

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"
	"golang.org/x/text/width"
)

const (
	maxLength = 2000
	maxDepth  = 64
)

var (
	symbols = strings.NewReplacer("×", "*", "·", "*", "÷", "/", "−", "-", "π", "pi")

	errPercent = errors.New("% beside + or - can be read two ways; write 200 * 1.1 for 10% more, or 7 % (-3) for a remainder")
)

// parser evaluates as it reads. After the first error it sees no more input, which ends every loop.
type parser struct {
	arithmetic
	rest  string
	depth int
	// percentage is the latest value that was written with a percent sign.
	percentage *apd.Decimal
}

func evaluate(expression string) (output, error) {
	if len(expression) > maxLength {
		return output{}, fmt.Errorf("the expression is longer than %d bytes", maxLength)
	}
	if strings.ContainsFunc(expression, func(r rune) bool { return r > unicode.MaxASCII }) {
		expression = symbols.Replace(width.Fold.String(expression))
	}
	p := parser{rest: strings.ToLower(expression)}
	value := p.sum()
	if p.take("="); p.peek() != 0 || p.rest != "" {
		p.want("an operator")
	}
	result := p.format(value)
	return output{Result: result, Rounded: p.rounded}, p.err
}

func (p *parser) sum() *apd.Decimal {
	x := p.product()
	for {
		var op binary
		switch {
		case p.take("+"):
			op = exact.Add
		case p.take("-"):
			op = exact.Sub
		default:
			return x
		}
		y := p.product()
		if y == p.percentage {
			p.fail(errPercent)
		}
		x = p.apply(op, x, y)
	}
}

func (p *parser) product() *apd.Decimal {
	x := p.signed()
	for {
		switch {
		case p.take("*"), x == p.percentage && p.take("of"):
			x = p.apply(exact.Mul, x, p.signed())
		case p.take("/"):
			x = p.apply(divide, x, p.signed())
		case p.take("%"), p.take("mod"):
			if next := p.peek(); next == '+' || next == '-' {
				p.fail(errPercent)
			}
			x = p.apply(modulo, p.settle(x), p.settle(p.signed()))
		default:
			return x
		}
	}
}

// signed is on the path of every recursion, so it bounds the depth.
func (p *parser) signed() *apd.Decimal {
	if p.depth++; p.depth > maxDepth {
		p.fail(fmt.Errorf("the expression is nested more than %d deep", maxDepth))
	}
	defer func() { p.depth-- }()
	switch {
	case p.take("-"):
		return new(apd.Decimal).Neg(p.signed())
	case p.take("+"):
		return p.signed()
	}
	x := p.operand()
	if p.takePercent() {
		p.percentage = p.apply(exact.Mul, x, apd.New(1, -2))
		return p.percentage
	}
	if p.take("^") || p.take("**") {
		return p.apply(power, x, p.signed())
	}
	return x
}

// takePercent takes a % that no operand follows, which therefore is not a remainder.
func (p *parser) takePercent() bool {
	before := p.rest
	if p.take("%") && (p.peek() == 0 || strings.ContainsAny(p.rest[:1], "*/),=") || strings.HasPrefix(p.rest, "of")) {
		return true
	}
	p.rest = before
	return false
}

func (p *parser) operand() *apd.Decimal {
	switch next := p.peek(); {
	case p.take("("):
		x := p.sum()
		p.closeBracket()
		return x
	case isDigit(next) || next == '.':
		return p.number()
	case isLetter(next):
		return p.named()
	}
	p.want("a number")
	return zero
}

func (p *parser) number() *apd.Decimal {
	s := p.rest
	end := skip(s, 0, func(c byte) bool { return isDigit(c) || c == '.' })
	if exponent, ok := strings.CutPrefix(s[end:], "e"); ok {
		digits := len(s) - len(strings.TrimLeft(exponent, "+-"))
		if after := skip(s, digits, isDigit); after > digits {
			end = after
		}
	}
	p.rest = s[end:]
	x, condition, err := exact.NewFromString(s[:end])
	if err != nil {
		p.fail(fmt.Errorf("%.40q is not a number, or is out of range", s[:end]))
		return zero
	}
	p.rounded = p.rounded || condition.Inexact()
	return x
}

func (p *parser) named() *apd.Decimal {
	end := skip(p.rest, 0, func(c byte) bool { return isLetter(c) || isDigit(c) })
	name := p.rest[:end]
	p.rest = p.rest[end:]
	var arguments []*apd.Decimal
	if p.take("(") {
		for more := true; more; more = p.take(",") {
			arguments = append(arguments, p.sum())
		}
		p.closeBracket()
	}
	return p.call(name, arguments)
}

func (p *parser) closeBracket() {
	if !p.take(")") {
		p.want("a closing bracket")
	}
}

// peek skips blanks and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if p.rest = strings.TrimSpace(p.rest); p.err != nil || p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) take(token string) (found bool) {
	if p.peek() == token[0] {
		p.rest, found = strings.CutPrefix(p.rest, token)
	}
	return found
}

func (p *parser) want(what string) {
	switch p.peek() {
	case 0:
		p.fail(fmt.Errorf("the expression ends where %s should be", what))
	case ',':
		p.fail(errors.New("stray comma; write numbers like 1234.5, with no thousands separator"))
	default:
		p.fail(fmt.Errorf("want %s at %.20q", what, p.rest))
	}
}

func skip(s string, from int, ok func(byte) bool) int {
	for from < len(s) && ok(s[from]) {
		from++
	}
	return from
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c && c <= 'z' }
