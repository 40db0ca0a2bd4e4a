//go:build !linux

package main

import "os/exec"

func isolate(*exec.Cmd) {}

func leaveRoot(string, ...*exec.Cmd) error { return nil }
