package catalogue

import (
	"strings"
	"testing"
)

func TestEveryRowIsFoundAndSane(t *testing.T) {
	for line := range strings.Lines(table) {
		name, _, isRow := strings.Cut(line, "\t")
		if !isRow {
			continue
		}
		provider, id, _ := strings.Cut(name, "/")
		e, found := Find(provider, id)
		free := strings.HasSuffix(id, ":free")
		if !found || e.Window <= 0 || e.CacheReadUSD > e.InputUSD || e.CacheWriteUSD < e.InputUSD || !free && min(e.CacheReadUSD, e.OutputUSD) <= 0 {
			t.Errorf("%s: %+v, %v", name, e, found)
		}
	}
	if e, found := Find("openai", "gpt"); found {
		t.Errorf("a prefix found %+v", e)
	}
}

func BenchmarkFind(b *testing.B) {
	for b.Loop() {
		Find("openrouter", "z-ai/glm-5")
	}
}
