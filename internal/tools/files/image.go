package files

import (
	"fmt"
	"io"
	"net/http"

	"github.com/aetheel/aetheel/internal/tools/files/text"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/actors/agent"
)

// maxImage is 5 MiB in base64, the most that Anthropic takes.
const maxImage = 5 << 20 / 4 * 3

// imageType returns the media type of a file that begins with start, or "" unless it is an image that models take.
func imageType(start []byte) string {
	if !text.IsBinary(start[:min(len(start), sniffLength)]) { // text may begin with "GIF89a" too
		return ""
	}
	switch kind := http.DetectContentType(start); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return kind
	}
	return ""
}

const sniffLength = 512

// showImage adds the image in r to the call's result.
func showImage(env actors.Env, path, kind string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxImage+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxImage {
		return "", fmt.Errorf("%s is over the limit of 3.75 MiB for an image; read a scaled-down copy", path)
	}
	env.Show(agent.Image{MediaType: kind, Data: data})
	return fmt.Sprintf("[%s is an image: %s, %d bytes.]", path, kind, len(data)), nil
}
