package channel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// MaxFile bounds a file of any kind.
const MaxFile = actors.MaxImage

// attached gathers all that came with the message and is not the sender's own words.
func (t *turn) attached(ctx context.Context) (text string, images []agent.Image, err error) {
	var texts []string
	if t.Quoted != "" {
		texts = append(texts, "The message that this one answers:\n"+t.Quoted)
	}
	if t.Forwarded != "" {
		texts = append(texts, "A forwarded message:\n"+t.Forwarded)
	}
	for _, file := range t.Files {
		data, err := t.download(ctx, file)
		switch {
		case err != nil:
			return "", nil, err
		case utf8.Valid(data) && bytes.IndexByte(data, 0) < 0: // first, as a text may begin like an image
			texts = append(texts, fmt.Sprintf("The file %q:\n%s", file.Name, data))
		case strings.HasPrefix(http.DetectContentType(data), "image/"):
			images = append(images, agent.Image{Data: data})
		default:
			return "", nil, file.unreadable()
		}
	}
	return strings.Join(texts, "\n\n"), images, nil
}

func (f File) unreadable() error {
	return actors.Misuse("the message was not taken: %.60q is not an image or UTF-8 text of at most 3.75 MiB", f.Name)
}

func (t *turn) download(ctx context.Context, file File) ([]byte, error) {
	if file.Ref == "" || file.Size > MaxFile {
		return nil, file.unreadable()
	}
	data, err := t.fetch(ctx, file.Ref)
	if located, ok := errors.AsType[*url.Error](err); ok {
		err = located.Err // without the URL
	}
	if err != nil {
		t.Runtime.Logger().Warn("a file could not be fetched", "chat", t.at.String(), "error", err)
		return nil, actors.Misuse("the message was not taken, as %.60q could not be fetched: send it again", file.Name)
	}
	if len(data) > MaxFile {
		return nil, file.unreadable()
	}
	return data, nil
}

func (t *turn) fetch(ctx context.Context, ref string) ([]byte, error) {
	address, err := t.service.Locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := t.HTTP.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, MaxFile+1))
}
