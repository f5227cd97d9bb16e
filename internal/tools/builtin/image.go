package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"

	"golang.org/x/image/draw"
	"golang.org/x/image/webp"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
)

// An image stays in the history, so one that a provider rejects would fail every
// later turn. Images are therefore kept within the strictest provider's limits,
// which are Anthropic's: 5 MB in base64, and 2,000 pixels a side once a request
// has more than 20 images.
const (
	maxSentBytes = 3_750_000
	maxSentSide  = 2_000

	maxImageBytes  = 20 << 20
	maxImagePixels = 25_000_000
)

type codec struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
}

func codecFor(mediaType string) (codec, bool) {
	switch mediaType {
	case "image/png":
		return codec{png.DecodeConfig, png.Decode}, true
	case "image/jpeg":
		return codec{jpeg.DecodeConfig, jpeg.Decode}, true
	case "image/gif":
		return codec{gif.DecodeConfig, gif.Decode}, true
	case "image/webp":
		return codec{webp.DecodeConfig, webp.Decode}, true
	}
	return codec{}, false
}

// readBinary returns a note with the file's type and size, followed by the image
// if the file is one that the model can view.
func readBinary(ctx context.Context, view *gate.View, path, mediaType string, file io.Reader) ([]llm.Part, error) {
	info, err := view.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	about := fmt.Sprintf("[%s is binary: %s, %s.", printable(path), mediaType, count(info.Size, "byte"))
	format, isImage := codecFor(mediaType)
	switch running := call.From(ctx); {
	case !isImage:
		return reply(about + " It can't be shown as text.]")
	case running == nil || !running.AcceptsImages():
		return reply(about + " This model can't view images.]")
	case info.Size > maxImageBytes:
		return reply(fmt.Sprintf("%s Images over %d MiB aren't shown.]", about, maxImageBytes>>20))
	}
	data, err := io.ReadAll(io.LimitReader(file, maxImageBytes))
	if err != nil {
		return nil, err
	}
	part, size, err := format.prepare(mediaType, data)
	if err != nil {
		return reply(fmt.Sprintf("%s It can't be shown: %v.]", about, err))
	}
	return []llm.Part{llm.Text(about + " " + size + "]"), part}, nil
}

// prepare checks that data is a complete image, and scales or re-encodes it if
// providers would not accept it as it is.
func (c codec) prepare(mediaType string, data []byte) (part llm.Part, size string, err error) {
	config, err := c.config(bytes.NewReader(data))
	if err != nil {
		return part, "", err
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels <= 0 || pixels > maxImagePixels {
		return part, "", fmt.Errorf("it is %dx%d, and an image must have from 1 to %d pixels", config.Width, config.Height, maxImagePixels)
	}
	picture, err := c.decode(bytes.NewReader(data))
	if err != nil {
		return part, "", err
	}
	size = fmt.Sprintf("It is %dx%d.", config.Width, config.Height)
	if side := max(config.Width, config.Height); side > maxSentSide {
		small := image.NewRGBA(image.Rect(0, 0, max(1, config.Width*maxSentSide/side), max(1, config.Height*maxSentSide/side)))
		draw.ApproxBiLinear.Scale(small, small.Rect, picture, picture.Bounds(), draw.Src, nil)
		picture = small
		size += fmt.Sprintf(" It is shown at %dx%d.", small.Rect.Dx(), small.Rect.Dy())
	} else if len(data) <= maxSentBytes && mediaType != "image/gif" { // OpenAI refuses animations
		return llm.Image(mediaType, data), size, nil
	}

	var out bytes.Buffer
	if mediaType != "image/jpeg" && png.Encode(&out, picture) == nil && out.Len() <= maxSentBytes {
		return llm.Image("image/png", out.Bytes()), size, nil
	}
	out.Reset()
	if err := jpeg.Encode(&out, picture, nil); err != nil || out.Len() > maxSentBytes {
		return part, "", errors.New("it could not be made small enough")
	}
	return llm.Image("image/jpeg", out.Bytes()), size, nil
}
