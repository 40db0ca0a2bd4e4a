package selection

import (
	"math"
	"slices"
)

// A cosine needs only three digits. So three vectors share each machine word, as whole numbers in
// lanes of 21 bits, and one multiplication does the work of three.
const (
	lanes    = 3
	laneBits = 21
	// scale keeps a product of unit vectors within a lane, rounding included, up to 16,000 dimensions.
	scale = 960
)

// matrix holds vectors of one length, to compare them all with another.
type matrix struct {
	count, length int
	words         []int64 // a row for each three vectors
}

func pack(vectors []vector) *matrix {
	m := &matrix{count: len(vectors)}
	if m.count > 0 {
		m.length = len(vectors[0])
	}
	m.words = make([]int64, (m.count+lanes-1)/lanes*m.length)
	for i, v := range vectors {
		row := m.words[i/lanes*m.length:]
		for j, value := range v {
			row[j] += whole(value) << (i % lanes * laneBits)
		}
	}
	return m
}

func whole(value float32) int64 { return int64(math.Round(float64(value) * scale)) }

// cosines compares v with each vector.
func (m *matrix) cosines(v vector) []float32 {
	factors := make([]int64, len(v))
	for j, value := range v {
		factors[j] = whole(value)
	}
	cosines := make([]float32, 0, m.count+lanes)
	for row := range slices.Chunk(m.words, m.length) {
		sum := dot(row, factors)
		for range lanes {
			lowest := sum << (64 - laneBits) >> (64 - laneBits) // with its sign
			cosines, sum = append(cosines, float32(lowest)/(scale*scale)), (sum-lowest)>>laneBits
		}
	}
	return cosines[:m.count]
}

// dot takes four elements a step, which saves most of the loop's own cost.
func dot(v, w []int64) (sum int64) {
	w = w[:len(v)]
	i := 0
	for ; i+4 <= len(v); i += 4 {
		p, q := v[i:i+4:i+4], w[i:i+4:i+4]
		sum += p[0]*q[0] + p[1]*q[1] + p[2]*q[2] + p[3]*q[3]
	}
	for ; i < len(v); i++ {
		sum += v[i] * w[i]
	}
	return sum
}
