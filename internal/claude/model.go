package claude

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aetheel/aetheel/config"
)

// tiers are the names that the CLI turns into its latest models.
var tiers = []string{"haiku", "sonnet", "opus", "fable"}

// tierOutput caps the replies of a model that is known only by its tier, as the catalogue would.
const tierOutput = 16_384

func modelName(cfg *config.Config, named, inherited string) string {
	m, _ := chooseModel(cfg, named, inherited) // check has reported any error
	return m.Name()
}

// chooseModel returns the model that the CLI is told to use. named is the definition's. inherited, a
// "provider/model", counts only if it is of the engine's provider.
func chooseModel(cfg *config.Config, named, inherited string) (config.Model, error) {
	own := cfg.Engines.Claude
	for from, to := range cfg.Model.Aliases {
		if strings.EqualFold(from, named) {
			named = to
			break
		}
	}
	if tier := strings.ToLower(named); slices.Contains(tiers, tier) {
		named = tier
	} else if cfg.Inherits(named) {
		named = ""
	}
	if named == "" && strings.HasPrefix(inherited, own.Provider+"/") {
		named = inherited
	}
	if !strings.Contains(named, "/") {
		named = own.Provider + "/" + cmp.Or(named, own.Model)
	}
	m, err := cfg.ResolveModel(named)
	switch {
	case err != nil:
		return m, err
	case m.BaseURL == "" || m.Provider != own.Provider && m.API != config.MessagesAPI:
		return m, fmt.Errorf(`the claude engine needs a server of the Messages API: name another model than %s, give its provider api = "messages"`, named)
	case slices.Contains(tiers, m.ID):
		m.MaxOutput = tierOutput
	}
	return m, nil
}
