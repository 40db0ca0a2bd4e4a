package selection

import (
	"errors"
	"math"
)

// vector has length 1, so that a dot product is a cosine.
type vector []float32

func unit(raw vector) (vector, error) {
	var length float64
	for _, value := range raw {
		length = math.Hypot(length, float64(value))
	}
	if !(length > 0) || math.IsInf(length, 0) {
		return nil, errors.New("got a vector that is empty, zero or not finite")
	}
	v := make(vector, len(raw))
	for i, value := range raw {
		v[i] = value / float32(length)
	}
	return v, nil
}
