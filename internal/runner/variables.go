package runner

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/skillbus/skillbus/internal/jsonpath"
)

// minSecretBytes keeps a value such as "1" or "eu" from blanking out half of every message.
const minSecretBytes = 4

var variablePattern = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// variables are a skill's declared variables. Any of them may be a secret.
type variables struct {
	values map[string]string
	hider  *strings.Replacer
	// sensitive is hidden as well in what is logged.
	sensitive *sensitiveValues
}

func lookupVariables(names []string, getenv func(string) (string, bool)) (variables, error) {
	v := variables{values: map[string]string{}, sensitive: &sensitiveValues{}}
	var secrets [][2]string
	for _, name := range names {
		value, ok := getenv(name)
		if !ok {
			return v, fmt.Errorf("the required variable %s is not set", name)
		}
		v.values[name] = value
		for _, spelling := range spellings(value) {
			if len(spelling) >= minSecretBytes {
				secrets = append(secrets, [2]string{spelling, "${" + name + "}"})
			}
		}
	}
	// Longest first, so that a value which starts with another is hidden whole.
	slices.SortStableFunc(secrets, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret[:]...)
	}
	v.hider = strings.NewReplacer(pairs...)
	return v, nil
}

// spellings lists the forms in which a value, or its secret part, turns up in errors.
func spellings(value string) []string {
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), inJSONString(value)}
	if u, err := url.Parse(value); err == nil {
		password, _ := u.User.Password()
		forms = append(forms, password)
	}
	return append(forms, strings.Split(value, "\n")...) // output is logged a line at a time
}

func inJSONString(text string) string {
	quoted := jsonpath.Append(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

func verbatim(text string) string { return text }

// expand fills in each ${NAME} of a manifest's text.
func (v variables) expand(text string, escape func(string) string) (expanded string, err error) {
	expanded = variablePattern.ReplaceAllStringFunc(text, func(reference string) string {
		value, ok := v.values[reference[2:len(reference)-1]]
		if !ok {
			err = fmt.Errorf("%s is not listed in required_env_vars", reference)
		}
		return escape(value)
	})
	return expanded, err
}

// headers expands a manifest's headers.
func (v variables) headers(templates map[string]string) (http.Header, error) {
	header := http.Header{}
	for name, template := range templates {
		value, err := v.expand(template, strings.TrimSpace) // a key read from a file ends in a newline
		if err != nil {
			return nil, err
		}
		if !httpToken.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
		header.Set(name, value)
	}
	return header, nil
}

// hide puts each variable's name in place of its value, then cuts text to about limit bytes.
func (v variables) hide(text string, limit int) string {
	return cut(v.hider.Replace(text), limit)
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

func (v variables) loggable(cause any) string {
	return cut(v.sensitive.hide(v.hider.Replace(fmt.Sprint(cause))), maxLoggedBytes)
}
