//go:build unix

package sandbox_test

import (
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
)

const secretSettings = `[remote "origin"]
	url = https://me:TOKEN@example.invalid/a.git
	pushurl = ssh://git@example.invalid/a.git
[url "https://TOKEN@example.invalid/"]
	insteadOf = short:
[http "https://example.invalid/"]
	extraHeader = AUTHORIZATION: \
		basic TOKEN
	# extraheader = TOKEN
	proxy = me:TOKEN@example.invalid:3128
[http] extraheader = TOKEN
[Credential "https://example.invalid"]
	username = TOKEN

	helper = "!echo password=TOKEN"
[github]
	token = TOKEN
[user]
	name = Kept
`

// addCredentials gives the project a submodule and a linked worktree, and puts the secret wherever git may keep one.
func (w *world) addCredentials() {
	w.commit()
	w.host(`git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib
		git -c user.name=Test -c user.email=test@example.com commit -qm Lib; git worktree add -q ../tree
		url=https://me:$2@example.invalid/a.git
		git -C lib remote set-url origin $url
		git config extensions.worktreeConfig true; git -C ../tree config --worktree http.extraheader $2
		GIT_REFLOG_ACTION="pull $url" git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Pulled
		printf '%s\t\t%s\n' $(git rev-parse HEAD) $url > .git/FETCH_HEAD
		printf %s "$1" >> .git/config`, strings.ReplaceAll(secretSettings, "TOKEN", secret), secret)
}

func TestGitWorksWithoutItsCredentials(t *testing.T) {
	for name, strategies := range map[string][]config.Strategy{
		"read_only": {config.ReadOnly}, "copy_on_write": {config.CopyOnWrite}, "full_copy": {config.FullCopy},
	} {
		for _, layout := range []string{"repository", "worktree", "old bubblewrap", "no sandbox"} {
			t.Run(name+"/"+layout, func(t *testing.T) {
				w := confinedWorld(t)
				w.addCredentials()
				before := w.host("cat .git/config .git/logs/HEAD")
				switch layout {
				case "worktree":
					w.cfg.Project = w.path("~/tree")
					w.run(w.fork(strategies...), "git config -l; grep -rs . .git ~; git log", "Start")
					return
				case "old bubblewrap":
					w.replaceBwrap(oldBwrap)
				case "no sandbox":
					w.cfg.Sandbox.Kind = "none"
				}
				f := w.fork(strategies...)
				w.run(f, "grep -r example.invalid .git && git config -l && git remote -v && git -C lib remote -v && git reflog && git status",
					"origin\thttps://example.invalid/a.git", "ssh://git@example.invalid", "user.name=Kept", "pull https://example.invalid", "tree clean")
				if name != "read_only" {
					w.run(f, "git config user.email a@example.com")
					w.run(f, "git config -l", "a@example.com")
					w.unchanged(f)
					w.run(f, "git -c user.email=a@example.com commit --allow-empty -m Next && mv .git moved")
					w.run(f, "grep -r example.invalid moved")
				}
				if w.host("cat .git/config .git/logs/HEAD") != before {
					t.Error("the user's repository has changed")
				}
			})
		}
	}
}

func TestCloneInsideTheProjectIsCleanedToo(t *testing.T) {
	w := confinedWorld(t)
	w.cfg.Tools.Deny = []string{"Read(private)"}
	w.host(`for dir in app private; do git init -q $dir; git -C $dir remote add origin https://$1@example.invalid/$dir; done`, secret)
	f := w.fork(config.CopyOnWrite)
	w.run(f, "git -C app remote -v && ! grep -r invalid private", "https://example.invalid/app")
	w.unchanged(f)
}

func TestGitsConfigCanBeAllowedByName(t *testing.T) {
	w := confinedWorld(t)
	w.cfg.Tools.Allow = []string{"Read(.git/config)"}
	w.host("git init -q; git remote add origin https://me:shown@example.invalid")
	w.run(w.fork(config.ReadOnly), "git remote -v", "me:shown@")
}
