// Package sim holds a seeded simulation of one session on several workers. It is all tests.
//
// The machine, the keeper and the loading of a journal are the real ones. NATS, Redis, the model,
// the skill workers and the callers are modelled, in simulated time. Every step that reaches
// outside a worker can be delayed, fail, or be the worker's last.
//
//	go test ./internal/session/sim                                    # a few thousand seeds
//	go test ./internal/session/sim -run Promises -runs 200000         # many more
//	go test ./internal/session/sim -run Promises -seed 1234 -v        # one, with its trace
package sim
