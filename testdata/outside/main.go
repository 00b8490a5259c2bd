// Outside is built as a module of its own. It counts to five, one child at a time, and with an argument stalls at three.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/config"
)

func step(ctx context.Context, _ aetheel.Env, task string) (string, error) {
	if task == "3" && len(os.Args) > 1 {
		fmt.Println("stalled")
		<-ctx.Done()
	}
	fmt.Println("step", task)
	return task, nil
}

func count(self *aetheel.Self[string], m aetheel.Message) error {
	if m.Genre == agent.Report {
		self.State += m.Text
	}
	if len(self.State) == 5 {
		self.Finish(self.State)
	} else {
		self.Spawn("step", strconv.Itoa(len(self.State)+1))
	}
	return nil
}

func main() {
	ctx, cfg := context.Background(), config.Default()
	cfg.Home = "home"
	rt, err := aetheel.Start(ctx, cfg, aetheel.WithEngine("step", aetheel.Func(step)), aetheel.WithEngine("count", aetheel.Actor(count)))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	tasks, err := rt.SpawnAll(ctx, "counting", aetheel.Job{Agent: "count", Text: "Count"})
	if err != nil {
		log.Fatal(err)
	}
	report, err := tasks[0].Join(ctx)
	fmt.Println(report.Text, err)
}
