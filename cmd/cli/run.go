package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel"
	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
	"github.com/aetheel/aetheel/cmd/internal/command"
	"github.com/aetheel/aetheel/cmd/internal/show"
)

func (a *app) runCommand() *cobra.Command {
	var pictures []string
	cmd := &cobra.Command{
		Use: "run PROMPT", Short: "Give the lead a job, and print its answer",
		Long:        "Give the lead a job, wait for all the work that it causes, and print its answer.\nPiped input is attached as data. Stopped work can be finished with: aetheel resume",
		Annotations: map[string]string{takesText: "yes"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return actors.Misuse(`say what to do: aetheel run "PROMPT"`)
			}
			return a.withSession(cmd, true, a.screen.user(), func(ctx context.Context, s *command.Session) error {
				images, err := readImages(pictures)
				if err != nil {
					return &actors.UsageError{Err: err}
				}
				attachment, piped, err := a.attachment(ctx)
				if err != nil {
					return err
				}
				ticket, err := s.Runtime.Send(ctx, actors.Prompt{
					Conversation: s.Conversation, Text: strings.Join(args, " "), Attachment: attachment, Images: append(images, piped...), Origin: "terminal", Choices: s.Choices,
				})
				if err != nil {
					return err
				}
				return a.follow(ctx, s.Runtime, ticket)
			})
		},
	}
	a.workFlags(cmd)
	a.jsonFlag(cmd)
	a.continueFlag(cmd)
	cmd.Flags().StringArrayVar(&pictures, "image", nil, "a PNG, JPEG, GIF or WebP file to show the model; may be repeated")
	return cmd
}

// readImages reads just enough of a file that is too large for the runtime to refuse it.
func readImages(paths []string) (images []agent.Image, err error) {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(io.LimitReader(f, actors.MaxImage+1))
		if f.Close(); err != nil {
			return nil, err
		}
		images = append(images, agent.Image{Data: data})
	}
	return images, nil
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume [CONVERSATION]", Short: "Finish stopped work; without a name, the latest in this project", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withSession(cmd, true, a.screen.user(), func(ctx context.Context, s *command.Session) error {
				ticket, err := s.Runtime.Resume(ctx, append(args, s.Conversation)[0], s.Choices)
				if err != nil {
					return err
				}
				return a.follow(ctx, s.Runtime, ticket)
			})
		},
	}
	a.workFlags(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// follow shows a request's progress on standard error, and its answer or its events on standard output.
func (a *app) follow(ctx context.Context, rt *aetheel.Runtime, ticket actors.Ticket) error {
	s, name := a.screen, ticket.Conversation
	s.note("conversation " + name)
	for _, line := range show.Earlier(ticket) {
		s.note(line)
	}
	onEvent := (&narrator{screen: s, request: ticket.Request}).tell
	if a.json {
		encoder := json.NewEncoder(os.Stdout)
		onEvent = func(e actors.Event) { _ = encoder.Encode(e) }
	} else {
		s.watch(func() (actors.Snapshot, bool) { return rt.Peek(name) })
	}
	result, err := rt.Wait(ctx, ticket, onEvent)
	s.unwatch()
	if s.live && !a.json {
		showTasks(context.WithoutCancel(ctx), s, rt, ticket)
	}
	if err != nil {
		a.suggest("stopped; to go on: aetheel resume " + name)
		return err
	}

	if !a.json && result.Text != "" && result.Status == agent.Done {
		if err := s.print(result.Text); err != nil {
			return err
		}
	}
	for _, line := range show.Leftovers(result) {
		a.suggest(line)
	}
	s.note(show.Cost(result.Usage))
	_ = rt.Idle(ctx, name) // for a reflection that has fallen due; if cut short, it is made up for
	for _, problem := range rt.Problems() {
		s.note(problem.Error())
	}
	if result.Status == agent.Done {
		return nil
	}
	s.note(show.Ending(result))
	if result.Resumable {
		a.suggest("to go on: aetheel resume " + name)
	}
	if result.Status == actors.Limited {
		return exit(exitLimited)
	}
	return exit(exitFailed)
}

// showTasks leaves the tree on the screen as it ended.
func showTasks(ctx context.Context, s *screen, rt *aetheel.Runtime, ticket actors.Ticket) {
	snapshot, _ := rt.Inspect(ctx, ticket.Conversation)
	tasks := slices.DeleteFunc(snapshot.Tasks, func(t actors.TaskInfo) bool { return t.Request != ticket.Request })
	s.set(func() { s.held = append(s.held, s.tree().Lines(tasks)...) })
}

func (a *app) suggest(text string) {
	if !a.scratch {
		a.screen.note(text)
	}
}

// A narrator words events. It holds each remark back until the next event, since the last one is the answer.
type narrator struct {
	screen        *screen
	request       int64
	speaker, held string
}

func (n *narrator) tell(e actors.Event) {
	result, last := e.Data.(actors.Result)
	if _, ended := e.Data.(actors.TaskEnded); n.held != "" && !ended {
		if !last || e.Request != n.request || result.Text != n.held || result.Status != agent.Done {
			n.screen.note(n.speaker + ": " + n.held)
		}
		n.held = ""
	}
	switch d := e.Data.(type) {
	case agent.Say:
		n.speaker, n.held = "lead", d.Text
	case actors.Message:
		n.speaker, n.held = d.Agent, d.Text
	case actors.Result:
		if e.Request != n.request {
			n.screen.note(strings.Join(append([]string{"an earlier request (" + show.Cost(d.Usage) + ") has ended as " + show.Ending(d)}, show.Leftovers(d)...), "\n"))
		}
	}
	if line := show.Progress(e); line != "" && (!n.screen.live || !show.Routine(e)) {
		n.screen.note(line)
	}
}
