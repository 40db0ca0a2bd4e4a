package rank

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxWord is the length in bytes past which a word is data, such as base64, and is skipped.
	maxWord = 64
	// prefixLength letters join words that the stemmer keeps apart: finance and financial, a word
	// and its misspelling, or the forms of a word in another language.
	prefixLength = 5
	// particles are Chinese characters that say as little alone as an English stop word.
	particles = "的了吗呢吧啊是在和与我你您他她它们这那个么什怎请帮一有"
)

// Analyzer turns text into terms. It remembers the words that it has stemmed, so use one for a
// batch of documents. The zero value is ready; it is not safe for concurrent use.
type Analyzer struct {
	words map[string]wordForms
}

// terms emits the terms of text. A fragment is less than a word: its prefix,
// or one character of a longer run of Chinese or Japanese.
func (a *Analyzer) terms(text string, emit func(term string, fragment bool)) {
	text = removeAccents(text)
	start, current := 0, separator
	for i, r := range text + " " {
		next := classify(r)
		if next == current || current != separator && r >= utf8.RuneSelf && unicode.IsMark(r) {
			continue
		}
		switch current {
		case spaced:
			a.identifier(text[start:i], emit)
		case unspaced:
			pairs(text[start:i], emit)
		}
		start, current = i, next
	}
}

type class int

const (
	separator class = iota
	spaced          // a letter or digit of a script that puts spaces between words
	unspaced        // one of a script that does not, or that glues particles to them
)

func classify(r rune) class {
	switch {
	case !unicode.IsLetter(r) && !unicode.IsDigit(r):
		return separator
	case r > unicode.MaxLatin1 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)):
		return unspaced
	}
	return spaced
}

// removeAccents also gives full-width letters, ligatures and the like their plain forms.
func removeAccents(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	// Only this block of marks: the others, such as Japanese voicing marks, tell words apart.
	accents := runes.Predicate(func(r rune) bool { return '\u0300' <= r && r <= '\u036f' })
	plain, _, _ := transform.String(transform.Chain(norm.NFKD, runes.Remove(accents), norm.NFC), text) // none of these can fail
	return plain
}

// identifier emits a word and, for one like getHTTPStatus2, each of its parts.
func (a *Analyzer) identifier(word string, emit func(string, bool)) {
	if len(word) > maxWord {
		return
	}
	a.word(word, emit)
	start, previous := 0, rune(0)
	for i, r := range word {
		if i > 0 && startsPart(previous, r, word[i+utf8.RuneLen(r):]) {
			a.word(word[start:i], emit)
			start = i
		}
		previous = r
	}
	if start > 0 {
		a.word(word[start:], emit)
	}
}

func startsPart(previous, r rune, rest string) bool {
	if !unicode.IsUpper(r) {
		return unicode.IsDigit(previous) != unicode.IsDigit(r)
	}
	next, _ := utf8.DecodeRuneInString(rest)
	return !unicode.IsUpper(previous) || unicode.IsLower(next) && rest != "s" // URLs is one part
}

func (a *Analyzer) word(word string, emit func(string, bool)) {
	forms, known := a.words[word]
	if !known {
		if a.words == nil {
			a.words = map[string]wordForms{}
		}
		forms = reduce(word)
		a.words[word] = forms
	}
	if forms.stem != "" {
		emit(forms.stem, false)
	}
	if forms.prefix != "" {
		emit(forms.prefix, true)
	}
}

type wordForms struct{ stem, prefix string }

func reduce(word string) (forms wordForms) {
	word = cases.Fold().String(word)
	if isStopWord(word) {
		return forms
	}
	forms.stem = strings.Clone(english.Stem(word, true)) // a term must not keep its text alive
	if letters := []rune(word); len(letters) >= prefixLength && unicode.IsLetter(letters[0]) {
		forms.prefix = string(letters[:prefixLength]) + "*"
	}
	return forms
}

func isStopWord(word string) bool {
	switch word {
	case "would", "could", "please", "ll", "ve", "re", "m", "d": // the stemmer's list lacks these
		return true
	}
	return english.IsStopWord(word)
}

// pairs emits each two neighbouring characters, which finds words with no dictionary,
// and each Chinese character, which may be a word by itself.
func pairs(run string, emit func(string, bool)) {
	previous := -1
	for i, r := range run {
		end := i + utf8.RuneLen(r)
		if unicode.Is(unicode.Han, r) && !strings.ContainsRune(particles, r) {
			emit(run[i:end], end-i < len(run))
		}
		if previous >= 0 && strings.Trim(run[previous:end], particles) != "" {
			emit(run[previous:end], false)
		}
		previous = i
	}
}
