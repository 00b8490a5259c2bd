package soak_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/aetheeltest"
	"github.com/aetheel/aetheel/persistence"
)

const pageSize = 4096

// damagedDesk has two conversations. Some pages of the store hold nothing but the long answer in "harmed".
func damagedDesk(t *testing.T, damage func(d *desk, store string)) (d *desk, store string) {
	t.Parallel()
	d = newDesk(t)
	d.newModel()
	d.model.On("long", aetheeltest.Say(strings.Repeat("filling ", 2*pageSize)))
	d.model.On("short", aetheeltest.Say("First."), aetheeltest.Say("Second."))
	d.run("run", "-c", "spared", "short")
	d.run("run", "-c", "harmed", "long")
	store = filepath.Join(d.home, "aetheel.db")
	damage(d, store)
	return d, store
}

func rewrite(change func(data []byte) []byte) func(*desk, string) {
	return func(d *desk, store string) { d.write(store, string(change([]byte(d.read(store))))) }
}

func (d *desk) refuses(store string, args ...string) {
	d.Helper()
	p := d.start(args...)
	if status := p.status(); status != 1 {
		d.Errorf("%v ended with status %d", args, status)
	}
	d.has(p.stderr.String(), store, "damaged")
}

func TestAStoreThatCannotBeOpenedIsNamedAndLeftAsItIs(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"garbage header": func(data []byte) []byte { copy(data, strings.Repeat("garbage ", 12)); return data },
		"truncated":      func(data []byte) []byte { return data[:len(data)/2+100] },
	} {
		t.Run(name, func(t *testing.T) {
			d, store := damagedDesk(t, rewrite(change))
			before := d.read(store)
			for _, args := range [][]string{{"run", "short"}, {"resume", "spared"}, {"conversations"}, {"usage"}, {"serve"}} {
				d.refuses(store, args...)
			}
			if d.read(store) != before || len(d.model.All()) != 2 {
				t.Error("the damaged store was worked on")
			}
			d.must(os.Rename(store, store+".damaged"))
			d.has(d.run("run", "short"), "First.")
		})
	}
}

func TestDamageToOneConversationSparesTheOthers(t *testing.T) {
	execute := func(statement string) func(*desk, string) {
		return func(d *desk, _ string) {
			d.withStore(func(store *persistence.Store) {
				_, err := store.Driver().DB().Exec(statement + ` AND conversation = (SELECT id FROM conversations WHERE name = 'harmed')`)
				d.must(err)
			})
		}
	}
	for name, damage := range map[string]func(*desk, string){
		"page": rewrite(func(data []byte) []byte {
			for at := 0; at < len(data); at += pageSize {
				if page := data[at : at+pageSize]; bytes.Count(page, []byte("filling ")) > pageSize/9 {
					copy(page, bytes.Repeat([]byte{0xEE}, pageSize))
				}
			}
			return data
		}),
		"one letter": rewrite(func(data []byte) []byte {
			return bytes.ReplaceAll(data, []byte(`"filling filling`), []byte(`"billing filling`))
		}),
		"cut payload":   execute(`UPDATE events SET payload = substr(payload, 1, 20) WHERE type = 'replied'`),
		"zeroed event":  execute(`UPDATE events SET payload = zeroblob(40) WHERE type = 'heard'`),
		"null payload":  execute(`UPDATE events SET payload = 'null' WHERE type = 'profile'`),
		"missing event": execute(`DELETE FROM events WHERE type = 'requested'`),
		"missing actor": execute(`UPDATE events SET actor = 'nobody' WHERE type = 'replied'`),
	} {
		t.Run(name, func(t *testing.T) {
			d, store := damagedDesk(t, damage)
			d.refuses(store, "tasks", "-c", "harmed")
			d.refuses(store, "run", "-c", "harmed", "more")
			doctor := d.start("doctor")
			doctor.status()
			d.has(doctor.stdout.String(), `conversation "harmed"`)
			d.has(d.run("conversations"), "harmed", "spared")
			d.has(d.run("run", "-c", "spared", "more"), "Second.")
			d.has(d.run("run", "short"), "First.")
		})
	}
}
