package ipc

import "testing"

// BenchmarkSilentCommand is what the folder adds to a command that makes no request.
func BenchmarkSilentCommand(b *testing.B) {
	folder, err := Create(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		finish, err := folder.Serve(b.Context(), nil)
		if err != nil {
			b.Fatal(err)
		}
		finish()
	}
}
