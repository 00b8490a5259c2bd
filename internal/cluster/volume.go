package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/persistence"
	"github.com/aetheel/aetheel/persistence/postgres"
	"github.com/aetheel/aetheel/supervision"
)

// A volume is the folders that all nodes must share. Each node leaves a mark in them, for the others to look for.
type volume struct {
	home string
	// marks are a folder in the home, and one in the workspace, which may be mounted apart.
	marks []string
}

const marksName = ".nodes"

func volumeOf(cfg *config.Config) volume {
	return volume{cfg.Home, []string{filepath.Join(cfg.Home, marksName), filepath.Join(cfg.Workspace(), marksName)}}
}

func (v volume) mark(name string) error {
	for _, dir := range v.marks {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), nil, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (v volume) unmark(name string) {
	for _, dir := range v.marks {
		_ = os.Remove(filepath.Join(dir, name))
	}
}

// lacks returns a file that would be there if a mark had been made on this volume.
func (v volume) lacks(name string) string {
	for _, dir := range v.marks {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

const volumePrefix = "volume-"

// recognize checks for the mark that the cluster's first node made, which tells even when no other node is up.
func (v volume) recognize(ctx context.Context, store *persistence.Store) error {
	offer := volumePrefix + rand.Text()
	if err := v.mark(offer); err != nil {
		return err
	}
	name, err := settle(ctx, store, "volume", offer)
	if name != offer && err == nil {
		v.unmark(offer)
	}
	if err != nil {
		return err
	}
	return eventually(ctx, func() error {
		if file := v.lacks(name); file != "" {
			return actors.Misuse("%s is not the volume that this cluster's nodes share, as it has no %s: mount that volume there. "+
				"If it is lost for good, create that file to go on with this one", filepath.Dir(filepath.Dir(file)), file)
		}
		return nil
	})
}

// compare checks that the other nodes' folders are this one's, and not copies. It removes the marks of nodes long dead.
func (v volume) compare(ctx context.Context, db *postgres.Database) error {
	return eventually(ctx, func() error {
		nodes, err := db.Nodes(ctx)
		if err != nil {
			return err
		}
		listed := map[string]bool{}
		for _, node := range nodes {
			listed[node.Name] = true
			_, missing := os.Stat(node.Project)
			switch file := v.lacks(node.Name); {
			case node.Home != v.home:
				return actors.Misuse("node %s has its home at %s and this one at %s: mount the shared volume at one path, and set AETHEEL_HOME to it", node.Name, node.Home, v.home)
			case file != "":
				return actors.Misuse("node %s sees another %s than this one does, since its %s is not here: the nodes must share one volume, not copies",
					node.Name, filepath.Dir(filepath.Dir(file)), file)
			case node.Project != "" && missing != nil:
				return actors.Misuse("node %s works in %s, which this one lacks: mount every project at the same path on every node", node.Name, node.Project)
			}
		}
		marks, _ := os.ReadDir(v.marks[0])
		for _, mark := range marks {
			if info, err := mark.Info(); err == nil && !listed[mark.Name()] && !strings.HasPrefix(mark.Name(), volumePrefix) && time.Since(info.ModTime()) > 24*time.Hour {
				v.unmark(mark.Name())
			}
		}
		return nil
	})
}

// eventually gives a network file system a moment to show a new file, and a node that is leaving one to go.
func eventually(ctx context.Context, check func() error) error {
	err := check()
	for tries := 0; err != nil && tries < 8 && supervision.Sleep(ctx, poll); tries++ {
		err = check()
	}
	return err
}
