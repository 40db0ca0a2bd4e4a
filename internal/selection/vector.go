package selection

import (
	"errors"
	"math"
)

// vector has length 1, so that a dot product is a cosine.
type vector []float32

func unit(raw vector) (vector, error) {
	length := math.Sqrt(float64(raw.dot(raw)))
	if !(length > 0) || math.IsInf(length, 0) {
		return nil, errors.New("got a vector that is empty, zero or not finite")
	}
	v := make(vector, len(raw))
	for i, value := range raw {
		v[i] = value / float32(length)
	}
	return v, nil
}

// dot keeps four sums, which the processor can add at the same time.
func (v vector) dot(w vector) float32 {
	var a, b, c, d float32
	w = w[:len(v)]
	i := 0
	for ; i+4 <= len(v); i += 4 {
		p, q := v[i:i+4:i+4], w[i:i+4:i+4]
		a += p[0] * q[0]
		b += p[1] * q[1]
		c += p[2] * q[2]
		d += p[3] * q[3]
	}
	for ; i < len(v); i++ {
		a += v[i] * w[i]
	}
	return a + b + c + d
}
