// Command aetheel runs teams of LLM agents.
package main

import "github.com/aetheel/aetheel/cmd/cli"

func main() { cli.Main() }
