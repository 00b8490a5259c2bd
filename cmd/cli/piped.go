package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// attachment returns the text or the image that has been piped in.
func (a *app) attachment(ctx context.Context) (string, []agent.Image, error) {
	data, err := a.piped(ctx)
	switch kind := http.DetectContentType(data); {
	case err != nil || len(data) > actors.MaxPrompt: // which the runtime refuses
		return string(data), nil, err
	case strings.HasPrefix(kind, "text/") || utf8.Valid(data):
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		if bytes.IndexByte(text, 0) >= 0 {
			return "", nil, actors.Misuse("the piped input has NUL bytes: leave them out or, if it is UTF-16, convert it to UTF-8")
		}
		if err != nil || !utf8.Valid(text) {
			return "", nil, actors.Misuse("the piped input is not UTF-8 text: convert it first, as with iconv -f latin1 -t UTF-8")
		}
		return string(text), nil, nil
	case strings.HasPrefix(kind, "image/"):
		return "", []agent.Image{{Data: data}}, nil
	default:
		return "", nil, actors.Misuse("the piped input is %s, and a model takes only UTF-8 text or an image: convert it first", kind)
	}
}

// piped returns standard input, unless that is a terminal or a device.
func (a *app) piped(ctx context.Context) ([]byte, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return nil, nil
	}
	defer time.AfterFunc(2*time.Second, func() { a.screen.note("waiting for piped input to end; </dev/null skips it") }).Stop()
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(os.Stdin, actors.MaxPrompt+1))
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("read piped input: %w", err)
		}
		return data, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
