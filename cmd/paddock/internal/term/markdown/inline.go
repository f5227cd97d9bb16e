package markdown

import (
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// A look is a set of text attributes.
type look uint8

const (
	bold look = 1 << iota
	dim
	italic
	underlined
	struck
	cyan

	plain look = 0
)

func (l look) paint(style term.Style, text string) string {
	var codes []string
	for i, code := range []string{"1", "2", "3", "4", "9", "36"} {
		if l&(1<<i) != 0 {
			codes = append(codes, code)
		}
	}
	if codes == nil {
		return text
	}
	return style.Paint(strings.Join(codes, ";"), text)
}

// inlineParser reads its input as one paragraph. The package of goldmark's
// extensions is not used, because it compiles large patterns when a program starts.
var inlineParser = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 1)),
		parser.WithInlineParsers(
			util.Prioritized(parser.NewCodeSpanParser(), 1), util.Prioritized(parser.NewLinkParser(), 2),
			util.Prioritized(parser.NewAutoLinkParser(), 3), util.Prioritized(parser.NewEmphasisParser(), 4),
			util.Prioritized(strikeParser{}, 5),
		))
})

// inline renders the text of a paragraph, a heading or a cell.
func inline(source string, style term.Style, base look) string {
	w := inlineWriter{source: []byte(source), style: style}
	w.children(inlineParser().Parse(text.NewReader(w.source)), base)
	w.endSpan()
	return w.out.String()
}

type inlineWriter struct {
	source []byte
	style  term.Style
	out    strings.Builder
	span   []byte // text in one look that is not yet in out
	look   look
}

func (w *inlineWriter) write(text string, l look) {
	if l != w.look {
		w.endSpan()
	}
	w.span, w.look = append(w.span, text...), l
}

// endSpan is the only way into out. It escapes last, since an entity such as &#27;
// becomes a control character.
func (w *inlineWriter) endSpan() {
	w.out.WriteString(w.look.paint(w.style, term.Line(strings.ReplaceAll(string(w.span), "\t", "    "))))
	w.span = w.span[:0]
}

func (w *inlineWriter) children(parent ast.Node, l look) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		w.node(child, l)
	}
}

func (w *inlineWriter) node(node ast.Node, l look) {
	switch node := node.(type) {
	case *ast.Text:
		if value := node.Value(w.source); node.IsRaw() {
			w.write(strings.ReplaceAll(string(value), "\n", " "), l)
		} else {
			w.write(resolve(value), l)
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			w.endSpan()
			w.out.WriteByte('\n')
		}
	case *ast.Emphasis:
		switch name := w.dunder(node); {
		case name != "":
			w.write(name, l)
		case node.Level == 1:
			w.children(node, l|italic)
		default:
			w.children(node, l|bold)
		}
	case *ast.CodeSpan:
		w.marked(node, l|cyan, "`")
	case *strike:
		w.marked(node, l|struck, "~~")
	case *ast.AutoLink:
		w.write(string(node.Label(w.source)), l|underlined)
	case *ast.Link:
		w.link(node, resolve(node.Destination), l)
	case *ast.Image:
		w.write("image: ", l|dim)
		w.link(node, resolve(node.Destination), l)
	default:
		w.children(node, l)
	}
}

// dunder returns the source of one word between double underscores, or "" for any
// other emphasis. In a reply that is a name, such as __init__.py, and not bold text.
func (w *inlineWriter) dunder(node *ast.Emphasis) string {
	first, ok := node.FirstChild().(*ast.Text)
	last, lastOK := node.LastChild().(*ast.Text)
	if !ok || !lastOK || node.Level != 2 || first.Segment.Start < 2 || last.Segment.Stop+2 > len(w.source) {
		return ""
	}
	source := string(w.source[first.Segment.Start-2 : last.Segment.Stop+2])
	if !strings.HasPrefix(source, "__") || strings.ContainsAny(source, " \n") {
		return ""
	}
	return source
}

// marked writes text whose meaning depends on its look. Without colour it keeps its marks.
func (w *inlineWriter) marked(node ast.Node, l look, mark string) {
	if w.style.Color {
		mark = ""
	}
	w.write(mark, l)
	w.children(node, l)
	w.write(mark, l)
}

// link writes a link's text and then its target, so that the text cannot disguise it.
func (w *inlineWriter) link(node ast.Node, target string, l look) {
	w.children(node, l|underlined)
	if label, ok := node.FirstChild().(*ast.Text); !ok || node.ChildCount() > 1 || resolve(label.Value(w.source)) != target {
		w.write(" ("+target+")", l|dim)
	}
}

// resolve replaces backslash escapes and entities.
func resolve(text []byte) string {
	return string(util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(text))))
}

// A strike is text between pairs of tildes.
type strike struct{ ast.BaseInline }

var kindStrike = ast.NewNodeKind("Strike")

func (*strike) Kind() ast.NodeKind              { return kindStrike }
func (s *strike) Dump(source []byte, level int) { ast.DumpHelper(s, source, level, nil, nil) }

// A strikeParser leaves a single tilde alone, since it usually means "about" or a home folder.
type strikeParser struct{}

func (strikeParser) Trigger() []byte                           { return []byte{'~'} }
func (strikeParser) IsDelimiter(b byte) bool                   { return b == '~' }
func (strikeParser) CanOpenCloser(a, b *parser.Delimiter) bool { return a.Char == b.Char }
func (strikeParser) OnMatch(int) ast.Node                      { return new(strike) }

func (p strikeParser) Parse(_ ast.Node, block text.Reader, pc parser.Context) ast.Node {
	before := block.PrecendingCharacter()
	line, segment := block.PeekLine()
	if before == '~' {
		return nil
	}
	delimiter := parser.ScanDelimiter(line, before, 2, p)
	if delimiter == nil || delimiter.OriginalLength != 2 {
		return nil
	}
	delimiter.Segment = segment.WithStop(segment.Start + 2)
	block.Advance(2)
	pc.PushDelimiter(delimiter)
	return delimiter
}
