package book

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/internal/fork/layer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func add(t *testing.T, b *Book[Stored], name string) {
	t.Helper()
	b.Set(name, must(b.Store(layer.Content(0o644, []byte(name)))))
	if err := b.Flush(layer.Unsynced{}); err != nil {
		t.Fatal(err)
	}
}

func TestALogCutAnywhereOpensAndGrows(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "notes")
	add(t, New[Stored](prefix, ""), "a/\xff")
	whole := must(os.ReadFile(prefix + ".log"))
	for cut := range len(whole) + 1 {
		if err := os.WriteFile(prefix+".log", whole[:cut], 0o600); err != nil {
			t.Fatal(err)
		}
		add(t, must(Load[Stored](prefix, "")), "b")
		b, want := must(Load[Stored](prefix, "")), []string{"b"}
		if cut == len(whole) {
			want = []string{"a/\xff", "b"}
		}
		if !slices.Equal(b.Names(), want) {
			t.Fatalf("cut at %d: %q", cut, b.Names())
		}
		for _, name := range want {
			if note, _ := b.Get(name); string(must(b.Fetch(note).Bytes())) != name {
				t.Fatalf("cut at %d: wrong content for %q", cut, name)
			}
		}
	}
}

func TestLostContentIsNoticed(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "notes")
	b := New[Stored](prefix, "")
	add(t, b, "name")
	note, _ := b.Get("name")
	if err := os.Truncate(prefix+".pack", 2); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Fetch(note).Bytes(); !errors.Is(err, layer.ErrChanged) {
		t.Fatalf("got %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "notes")
	if err := os.WriteFile(prefix+".log", []byte("{\"format\":2}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load[Stored](prefix, ""); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Fatalf("got %v", err)
	}
}

func TestCompactingKeepsEveryNoteAndNothingElse(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "notes")
	add(t, New[Stored](prefix, ""), "first")
	for _, pack := range []string{".pack2", ".pack"} {
		b := must(Load[Stored](prefix, ""))
		for range 2 * slack {
			add(t, b, "again")
		}
		// As a crash while compacting leaves them.
		junk := []byte(strings.Repeat("junk", 1000))
		err := errors.Join(os.WriteFile(prefix+pack, junk, 0o600), os.WriteFile(prefix+".log.new", junk, 0o600))
		if err := errors.Join(err, b.Compact(func(s *Stored) *Stored { return s })); err != nil {
			t.Fatal(err)
		}
		if left := must(filepath.Glob(prefix + "*")); !slices.Equal(left, []string{prefix + ".log", prefix + pack}) {
			t.Fatalf("left %q", left)
		}
		if content := must(os.ReadFile(prefix + pack)); len(content) != len(strings.Join(b.Names(), "")) {
			t.Fatalf("the pack holds %q", content)
		}
		add(t, b, "later")
		b = must(Load[Stored](prefix, ""))
		for _, name := range []string{"first", "again", "later"} {
			if note, _ := b.Get(name); string(must(b.Fetch(note).Bytes())) != name {
				t.Fatalf("wrong content for %q", name)
			}
		}
	}
}
