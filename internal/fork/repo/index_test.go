package repo

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestADamagedIndexIsRefusedOrStillReadsBack(t *testing.T) {
	var entries []indexEntry
	for _, name := range []string{"a", "dir/b", "dir/longer name"} {
		entries = append(entries, indexEntry{
			stat: strings.Repeat("s", statSize), id: strings.Repeat("i", 20), name: name, flags: hasMore | uint16(len(name)), more: skipWorktree,
		})
	}
	if got := Index(encodeIndex(entries)).entries(); !reflect.DeepEqual(got, entries) {
		t.Fatalf("read back %+v", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		data := encodeIndex(entries)
		data[7] = rapid.ByteRange(2, 4).Draw(t, "version")
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		damaged := Index(data[:len(data)-rapid.IntRange(0, len(data)).Draw(t, "cut")])
		if found := damaged.entries(); found != nil && !Index(encodeIndex(found)).Refreshes(damaged) {
			t.Fatalf("%+v did not read back", found)
		}
	})
}
