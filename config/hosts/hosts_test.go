package hosts

import (
	"net/url"
	"strings"
	"testing"
)

func TestListMatchesHosts(t *testing.T) {
	list := List{"Exact.example.", "*.wild.example", "port.example:8443", "127.0.0.1:5432", "[::1]:80", "localhost:3000", "bücher.example", "*.0.1"}
	for want, addresses := range map[bool]string{
		true: `https://exact.example http://EXACT.example.:81/a https://a.b.wild.example https://port.example:8443
			http://127.0.0.1:5432 http://[::ffff:127.0.0.1]:5432 http://[0::1] http://localhost:3000 http://127.0.0.1:3000 https://xn--bcher-kva.example`,
		false: `https://a.exact.example https://exact.example.other.example https://exact.example@other.example https://wild.example
			https://notwild.example https://port.example http://127.0.0.1:5433 http://localhost http://10.0.0.1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			address, _ := url.Parse(text)
			if host, err := OfURL(address); err != nil || list.Has(host) != want {
				t.Errorf("%s: want %v, got %v, %v", text, want, host, err)
			}
		}
	}
}

func TestMalformedEntriesAreRefused(t *testing.T) {
	for _, entry := range []string{"", "*", "*.", "a.*.example", "https://a.example", "a.example/docs", "a.example:0", "a.example:99999", "a b", "a..example"} {
		if CheckEntry(entry) == nil {
			t.Errorf("%q was taken", entry)
		}
	}
}

func TestNamedIn(t *testing.T) {
	for text, want := range map[string]string{
		"Read https://Docs.example/a?b=c.":                                                          "docs.example",
		"See [this](http://a.example:81/x), then example.com/faq":                                   "a.example example.com",
		"“www.b.example”, or `example.org/`?":                                                       "example.org www.b.example",
		"https://example.com@c.example/":                                                            "c.example",
		"Fix README.md, Dockerfile.dev, notes.org, System.IO, setup.py and vendor/example.com/x.go": "",
		"Mail someone@example.com about v1.2":                                                       "",
	} {
		if got := strings.Join(NamedIn(text), " "); got != want {
			t.Errorf("%q names %q", text, got)
		}
	}
}
