package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// parts turns an editor's prompt into the parts of a message.
func (t *turn) parts(blocks []sdk.ContentBlock) (parts []llm.Part, err error) {
	files, err := t.agent.Workspace(t.ctx, string(t.id), "")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	for _, block := range blocks {
		part, err := t.part(files, block)
		if err != nil {
			return nil, err
		}
		if part.Kind == llm.ImagePart || strings.TrimSpace(part.Text) != "" {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil, requestError(codeInvalid, "the prompt is empty")
	}
	return parts, nil
}

func (t *turn) part(files *paddock.Workspace, block sdk.ContentBlock) (llm.Part, error) {
	var uri, mediaType, encoded string
	var text *string
	switch {
	case block.Text != nil:
		return llm.Text(block.Text.Text), nil
	case block.ResourceLink != nil:
		return t.link(block.ResourceLink.Uri), nil
	case block.Image != nil:
		uri, mediaType, encoded = *cmp.Or(block.Image.Uri, new("")), block.Image.MimeType, block.Image.Data
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		resource := block.Resource.Resource.TextResourceContents
		uri, text = resource.Uri, &resource.Text
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		resource := block.Resource.Resource.BlobResourceContents
		uri, mediaType, encoded = resource.Uri, *cmp.Or(resource.MimeType, new("")), resource.Blob
	default:
		return llm.Part{}, requestError(codeInvalid, "a prompt can hold text, images, files and links, but no audio")
	}

	// Editors attach open files without being asked, so an attachment from a mount
	// is checked against the read rules.
	name := uri
	if path, ok := t.mounts.workspacePath(uri); ok {
		verdict, err := files.Explain(t.ctx, policy.Read, path)
		if err != nil {
			return llm.Part{}, err
		}
		if verdict.Mode != policy.Allow {
			t.notify(fmt.Sprintf("The content of %s was not passed to the model, under %s.", oneLine(path), verdict.Rule))
			return t.link(uri), nil
		}
		name = path
	}
	if text != nil {
		return llm.Text(fmt.Sprintf("\nAttached from %s:\n%s\n", oneLine(name)+selection(uri), fenced(*text))), nil
	}
	return t.image(name, mediaType, encoded)
}

// link returns a part that only names a file. To read the file, the model must
// call a tool, which is checked against the rules and audited.
func (t *turn) link(uri string) llm.Part {
	if path, ok := t.mounts.workspacePath(uri); ok {
		return llm.Text("[file " + oneLine(path) + selection(uri) + "]")
	}
	return llm.Text("[link " + oneLine(uri) + ", outside the workspace]")
}

// selection formats the fragment of a file URI, which editors use for a range of lines.
func selection(uri string) string {
	if _, lines, ok := strings.Cut(uri, "#"); ok && strings.HasPrefix(uri, "file:") {
		return " (" + oneLine(lines) + ")"
	}
	return ""
}

func (t *turn) image(name, mediaType, encoded string) (llm.Part, error) {
	name = cmp.Or(name, "the image")
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return llm.Part{}, requestError(codeInvalid, "%s is of type %q: attach text, or a PNG, JPEG, GIF or WebP image", name, mediaType)
	}
	if model := t.agent.Info().Model; !model.Images {
		return llm.Part{}, requestError(codeInvalid, "the model %s does not accept images", model.Name)
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return llm.Part{}, requestError(codeInvalid, "%s is empty or not in base64", name)
	}
	return llm.Image(mediaType, data), nil
}
