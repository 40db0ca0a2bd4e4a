// Package deploy holds no code. Its tests run the NATS configuration in this folder, and what
// docs/deployment.md promises, on real servers.
package deploy
