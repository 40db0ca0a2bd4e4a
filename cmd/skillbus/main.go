// Command skillbus runs skillbus on a laptop, talks to it, and shows what it is doing.
package main

import "github.com/skillbus/skillbus/internal/cli"

func main() { cli.Program().Main() }
