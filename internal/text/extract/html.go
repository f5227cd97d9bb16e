package extract

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

func markdown(page []byte, address string) (string, error) {
	root, err := html.Parse(bytes.NewReader(page)) // it refuses more than 512 levels
	if err != nil {
		return "", fmt.Errorf("its HTML cannot be read: %w", err)
	}
	title, err := tidy(root, address)
	if err != nil {
		return "", err
	}
	// Escapes would only cost tokens, and would change the names that a model copies.
	convert := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(), commonmark.NewCommonmarkPlugin(), strikethrough.NewStrikethroughPlugin(),
		table.NewTablePlugin(
			table.WithCellPaddingBehavior(table.CellPaddingBehaviorMinimal), table.WithNewlineBehavior(table.NewlineBehaviorPreserve),
		),
	))
	brackets := strings.NewReplacer("&lt;", "<", "&gt;", ">") // the base plugin escapes these in any mode
	convert.Register.TextTransformer(func(_ converter.Context, text string) string { return brackets.Replace(text) }, converter.PriorityLate)
	text, err := convert.ConvertNode(root)
	return strings.TrimSpace(title + "\n\n" + string(text)), err
}

// tidy makes a page's links absolute, and removes what is not text for a reader.
// It returns a line with the page's title, if it has one.
func tidy(root *html.Node, address string) (title string, err error) {
	from, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	for _, node := range slices.Collect(root.Descendants()) {
		switch name := dom.NodeName(node); {
		case node.Type != html.ElementNode:
		case name == "title" && node.Namespace == "" && title == "":
			title = "Title: " + strings.Join(strings.Fields(dom.CollectText(node)), " ")
		case name == "svg" || name == "template":
			node.Parent.RemoveChild(node)
		case name == "base":
			if declared, err := from.Parse(dom.GetAttributeOr(node, "href", "")); err == nil {
				from = declared
			}
		default:
			resolveLinks(node, from)
		}
	}
	return title, nil
}

func resolveLinks(node *html.Node, from *url.URL) {
	for i, attr := range node.Attr {
		if attr.Key != "href" && attr.Key != "src" || strings.HasPrefix(attr.Val, "#") {
			continue
		}
		if to, err := from.Parse(strings.TrimSpace(attr.Val)); err == nil && to.Scheme == "data" {
			node.Attr[i].Val = "data:" // the rest is an image in base64
		} else if err == nil {
			node.Attr[i].Val = to.String()
		}
	}
}
