package permit_test

import (
	"strings"
	"testing"

	"github.com/aetheel/aetheel/config"
	"github.com/aetheel/aetheel/internal/tools/permit"
)

func TestBackupsAreHiddenWithTheirOriginals(t *testing.T) {
	cfg := config.Default()
	cfg.Project, cfg.Home = t.TempDir(), t.TempDir()
	cfg.Tools.Deny, cfg.Tools.Allow = []string{"Read(conf/db.yml)", "Read(secrets)"}, []string{"Read(kept.key.bak)"}
	policy, err := permit.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for want, names := range map[bool]string{
		true: `.env~,#.env#,.env.swp,..env.swp,.env.bak,id_rsa.orig,a/.netrc.swp,.npmrc.~2~,.Server.KEY.swo,server.key.bak.1,prod.env.save,` +
			`credentials (1).json,credentials copy.json,credentials.json.old~,.env___jb_tmp___,terraform.tfstate.backup,.pgpass-20240101,` +
			`conf/db.yml~,conf/.db.yml.swp,conf/db.bak.yml,secrets.bak/a,.aws.old/credentials,..envrc.un~`,
		false: `main.go~,#notes#,.main.go.swp,.env.example~,id_rsa.pub,kept.key.bak,db.yml~,secrets_2,old,~,##,backup.go,env.bak,key.swift,.`,
	} {
		for name := range strings.SplitSeq(names, ",") {
			if policy.Hidden(name) != want {
				t.Errorf("Hidden(%q) is %v", name, !want)
			}
		}
	}
}
