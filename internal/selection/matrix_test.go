package selection

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestPackedCosinesAreClose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, length := range []int{1, 7, 384, 4096} {
		vectors := make([]vector, 10)
		for i := range vectors {
			raw := make(vector, length)
			for j := range raw {
				if raw[j] = float32(random.NormFloat64()); i%2 == 1 {
					raw[j] = -vectors[i-1][j] // the extremes share a word
				}
			}
			vectors[i], _ = unit(raw)
		}
		for _, v := range vectors {
			for i, got := range pack(vectors).cosines(v) {
				var want float32
				for j := range v {
					want += v[j] * vectors[i][j]
				}
				if math.Abs(float64(got-want)) > 0.002 {
					t.Errorf("length %d, vector %d: got %v, want %v", length, i, got, want)
				}
			}
		}
	}
}
