package extract

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/table"
	"golang.org/x/net/html"
)

// A small page could multiply its size with these.
const (
	maxBase = 2000 // bytes of the address that links are relative to
	maxSpan = 20   // rows or columns of one cell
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
	// The base plugin escapes angle brackets in any mode, so they pass it as noncharacters.
	hide, show := strings.NewReplacer("<", "\uFDD0", ">", "\uFDD1"), strings.NewReplacer("\uFDD0", "<", "\uFDD1", ">")
	convert.Register.TextTransformer(func(_ converter.Context, text string) string { return hide.Replace(text) }, converter.PriorityEarly)
	convert.Register.TextTransformer(func(_ converter.Context, text string) string { return show.Replace(text) }, converter.PriorityLate)
	convert.Register.Renderer(renderApart, converter.PriorityEarly)
	text, err := convert.ConvertNode(root)
	return strings.TrimSpace(title + "\n\n" + string(text)), err
}

// renderApart renders the elements whose text would run into their neighbours'. A row
// gets here only if its table holds lists or other tables, which Markdown's cannot.
func renderApart(ctx converter.Context, w converter.Writer, node *html.Node) converter.RenderStatus {
	var before, after string
	switch dom.NodeName(node) {
	case "tr":
		for _, cell := range dom.AllChildElements(node) {
			_, _ = w.WriteString(before) // it writes to memory
			ctx.RenderChildNodes(ctx, w, cell)
			before = " | "
		}
		_, _ = w.WriteString("\n\n")
		return converter.RenderSuccess
	case "sup":
		before = "^"
	case "button", "option":
		after = " "
	case "summary":
		after = "\n\n"
	default:
		return converter.RenderTryNext
	}
	_, _ = w.WriteString(before)
	ctx.RenderChildNodes(ctx, w, node)
	_, _ = w.WriteString(after)
	return converter.RenderSuccess
}

// inCell reports whether a node is in a table's cell, with no block between them.
func inCell(node *html.Node) bool {
	for above := range node.Ancestors() {
		if name := dom.NodeName(above); name == "td" || name == "th" {
			return true
		} else if dom.NameIsBlockNode(name) {
			break
		}
	}
	return false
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
		case node.Type == html.TextNode && strings.Contains(node.Data, "|") && inCell(node):
			node.Data = strings.ReplaceAll(node.Data, "|", `\|`)
		case node.Type != html.ElementNode:
		case name == "title" && node.Namespace == "" && title == "":
			title = "Title: " + strings.Join(strings.Fields(dom.CollectText(node)), " ")
		case name == "svg" || name == "template":
			node.Parent.RemoveChild(node)
		case name == "base":
			if declared, err := from.Parse(dom.GetAttributeOr(node, "href", "")); err == nil && len(declared.String()) <= maxBase {
				from = declared
			}
		case name == "td" || name == "th":
			limitSpans(node)
		default:
			resolveLinks(node, from)
		}
	}
	return title, nil
}

func limitSpans(cell *html.Node) {
	for i, attr := range cell.Attr {
		if span, _ := strconv.Atoi(attr.Val); span > maxSpan && (attr.Key == "colspan" || attr.Key == "rowspan") {
			cell.Attr[i].Val = strconv.Itoa(maxSpan)
		}
	}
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
