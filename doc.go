// Package aetheel runs teams of LLM agents as supervised actors that survive any crash.
//
//	cfg := config.Default()
//	cfg.Home, cfg.Model.Default = home, "ollama/qwen3"
//	rt, err := aetheel.Start(ctx, cfg)
//	...
//	defer rt.Close()
//	result, err := rt.Run(ctx, aetheel.Prompt{Text: "Review every Go file here, one subagent per file."})
//
// # With a lead
//
// A [Prompt] goes to a conversation's lead, which delegates as it sees fit. [actors.Runtime.Run] waits for the
// [Result]. [actors.Runtime.Send] returns once the message is on disk, and [actors.Runtime.Events] follows the work.
//
// # Without one
//
// A [Job] goes straight to an agent or a [Team]. [actors.Runtime.Spawn] and [actors.Runtime.SpawnAll] return tasks to
// join or cancel; see [JoinAll]. [Ask], or [Expect] and [Decode], give a result as a Go value.
//
// # Extending
//
// [NewTool] makes a tool out of a function. [Func] and [Actor] make kinds of agent, which definitions choose with
// engine = "name". [WithProvider] adds a source of models. Package cli gives all of these the whole aetheel command,
// and package aetheeltest tests them with no model.
//
// # After a crash
//
// Every step is journalled in cfg.Home. [actors.Runtime.Resume] goes on with a conversation, and so does spawning the
// same jobs in it again. Nothing that had finished is repeated.
package aetheel
