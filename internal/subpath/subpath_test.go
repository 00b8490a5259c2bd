package subpath

import "testing"

func TestOf(t *testing.T) {
	for path, want := range map[string]string{"/a/b": ".", "/a/b/c/d": "c/d", "/a/b/..c": "..c", "/a": "", "/a/bc": "", "/a/b/../c": "", "c": ""} {
		if name, inside := Of("/a/b", path); inside != (want != "") || inside && name != want || Inside("/a/b", path) != inside {
			t.Errorf("%s: %q, %t", path, name, inside)
		}
	}
}
