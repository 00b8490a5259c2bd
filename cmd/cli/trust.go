package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/aetheel/aetheel/config"
)

func (a *app) trustCommand() *cobra.Command {
	return &cobra.Command{
		Use: "trust", Short: "Show and allow this project's settings that start programs, use other hosts or loosen limits", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			review := cfg.ReviewTrust(cfg.Library())
			if err := a.screen.print(wordReview(review)); err != nil {
				return err
			}
			if len(review.Added) > 0 && a.screen.interactive && !a.yes && !a.confirmTrust(cmd.Context()) {
				a.screen.note("nothing new was trusted")
				return exit(exitFailed)
			}
			if err := review.Accept(); err != nil {
				return err
			}
			return a.screen.print("Trusted " + cfg.Project + " as it is now. A later change to such settings needs your trust again.")
		},
	}
}

// wordReview lists every setting that trust would cover, and what has changed since it was last given.
func wordReview(review config.TrustReview) string {
	var lines []string
	list := func(title, mark string, settings []config.Setting) {
		if len(settings) > 0 {
			lines = append(lines, title)
		}
		for _, setting := range settings {
			lines = append(lines, mark+setting.String())
		}
	}
	list("Trusted before, and unchanged:", "  ", review.Kept)
	list("Trusted before, and since changed or removed:", "- ", review.Removed)
	list("New or changed:", "+ ", review.Added)
	if len(lines) == 0 {
		return "Nothing in this project needs trust."
	}
	return strings.Join(lines, "\n")
}

// offerTrust asks a person at a terminal about the settings that lack trust, and reports whether they gave it.
func (a *app) offerTrust(ctx context.Context, cfg *config.Config, library *config.Library) (bool, error) {
	untrusted := cfg.Untrusted(library)
	if len(untrusted) > 0 && a.screen.interactive {
		review := cfg.ReviewTrust(library)
		a.screen.note("this project has settings that need your trust\n" + wordReview(review))
		if a.confirmTrust(ctx) {
			return true, review.Accept()
		}
	}
	a.noteUntrusted(untrusted)
	return false, ctx.Err()
}

func (a *app) confirmTrust(ctx context.Context) bool {
	answer, err := a.screen.readLine(ctx, "Trust these settings? [y/N] ")
	return err == nil && (strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"))
}

func (a *app) noteUntrusted(keys []string) {
	if len(keys) > 0 {
		a.screen.note("this project has new or changed settings that need your trust: " + strings.Join(keys, ", "))
		a.screen.note("they are left out; see and allow them with: aetheel trust")
	}
}
