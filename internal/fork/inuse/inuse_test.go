package inuse

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/internal/testenv"
)

func TestWritersAreFoundAndReadersAreNot(t *testing.T) {
	for name, find := range map[string]func([]string) map[string]string{"native": Find, "lsof": askLsof} {
		t.Run(name, func(t *testing.T) {
			if name == "lsof" {
				testenv.Need(t, "lsof")
			}
			var files []string
			for _, flag := range []int{os.O_WRONLY, os.O_RDONLY} {
				file, err := os.OpenFile(filepath.Join(t.TempDir(), "a file"), flag|os.O_CREATE, 0o600)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _ = file.Close() })
				files = append(files, file.Name())
			}
			if found := find(files); len(found) != 1 || !strings.HasSuffix(found[files[0]], fmt.Sprintf("(process %d)", os.Getpid())) {
				t.Errorf("found %v", found)
			}
		})
	}
}
