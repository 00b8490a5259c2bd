package files

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aetheel/aetheel/actors/agent"
)

func TestReadShowsImages(t *testing.T) {
	images := tree{"png": "\x89PNG\r\n\x1a\n\x00\x00", "jpeg": "\xff\xd8\xff\xe0\x00\x10", "gif": "GIF89a\x01\x00", "webp": "RIFF\x10\x00\x00\x00WEBPVP8 "}
	p := newProject(t, images)
	p.save(t, tree{
		"text": "GIF89a is a format\n", "bmp": "BM\x00\x00",
		"large": images["png"] + strings.Repeat("x", maxImage), "huge": images["png"] + strings.Repeat("x", maxLoad),
	})
	var shown []agent.Image
	p.Show = func(image agent.Image) { shown = append(shown, image) }

	p.want(t, "Read", args{"file_path": "text"}, "1\tGIF89a is a format\n")
	p.want(t, "Read", args{"file_path": "bmp"}, "[bmp is a binary file.]")
	p.wantError(t, "Read", args{"file_path": "large"}, "3.75 MiB")
	p.wantError(t, "Read", args{"file_path": "huge"}, "3.75 MiB")
	for name, data := range images {
		p.want(t, "Read", args{"file_path": name}, fmt.Sprintf("[%s is an image: image/%[1]s, %d bytes.]", name, len(data)))
		if len(shown) != 1 || shown[0].MediaType != "image/"+name || string(shown[0].Data) != data {
			t.Fatalf("%s showed %q", name, shown)
		}
		shown = nil
	}
}
