package rank

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"What are the running costs?": "run cost",
		"get_user-name":               "get user name",
		"parseHTTPReply2 URLs":        "parsehttpreply2 pars http repli 2 url",
		"Café ＣＡＦＥ Straße":            "cafe strass",
		"cafe\u0301 I'd":              "cafe",
		"退货政策":                        "退货 货政 政策",
		"iPhone保修 猫":                  "iphon phone 保修 猫",
		"ﾃﾞｰﾀを見る":                     "デー ータ タを を見 見る",
		"是什么":                         "",
		"हिन्दी":                      "हिन्दी",
		"bad\xffbytes":                "bad byte",
		strings.Repeat("x", 100):      "",
	} {
		var got []string
		for _, term := range Parse(text).Strict().terms {
			got = append(got, term.text)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q has the words %q; want %q", text, got, want)
		}
	}
}

func index(docs ...[2]string) *Index {
	var analyzer Analyzer
	var analyzed []Document
	for _, doc := range docs {
		analyzed = append(analyzed, analyzer.Document(doc[:]...))
	}
	return New([]Field{{"title", 2}, {"body", 1}}, analyzed)
}

func TestRanking(t *testing.T) {
	x := index(
		[2]string{"Parcels", "Refunds take days"},
		[2]string{"Refunds", "Parcels take days"},
		[2]string{"Financial news", "Markets take hits"},
		[2]string{"天气预报", "查询下雨的概率"},
	)
	for query, want := range map[string][]int{
		"refunded": {1, 0}, "take market": {2, 0, 1}, "finance": {2}, "明天会有雨吗": {3}, "the": nil, "zebra": nil,
	} {
		if got := Top(x.Scores(Parse(query)), 5, nil); !slices.Equal(got, want) {
			t.Errorf("%q finds %v; want %v", query, got, want)
		}
	}
	if got := x.Explain(Parse("refund"), 1)[0]; got.Term != "refund" || !slices.Equal(got.Fields, []string{"title"}) {
		t.Errorf("the main reason is %+v; want refund in the title", got)
	}
}

func TestExplanationAddsUpToScore(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`((orders?|shipPing|退货|a1) ?){0,8}`))
	rapid.Check(t, func(t *rapid.T) {
		x := index([2]string{text.Draw(t, "title"), text.Draw(t, "body")}, [2]string{"", text.Draw(t, "other")})
		q := Parse(text.Draw(t, "query"))
		for doc, rest := range x.Scores(q) {
			for _, term := range x.Explain(q, doc) {
				rest -= term.Score
			}
			if !(math.Abs(float64(rest)) < 1e-4) {
				t.Fatalf("%v of document %d's score is unexplained", rest, doc)
			}
		}
	})
}

func TestTopAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scores := rapid.SliceOf(rapid.SampledFrom([]float32{-1, 0, 1, 2, 3})).Draw(t, "scores")
		n, allow := rapid.IntRange(0, 6).Draw(t, "n"), func(i int) bool { return i%3 != 1 }
		var want []int
		for i, score := range scores {
			if score > 0 && allow(i) {
				want = append(want, i)
			}
		}
		slices.SortStableFunc(want, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
		if got := Top(scores, n, allow); !slices.Equal(got, want[:min(n, len(want))]) {
			t.Fatalf("got %v; want the first %d of %v", got, n, want)
		}
	})
}
