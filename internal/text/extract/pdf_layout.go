package extract

import (
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

// A PDF places glyphs, and often has no spaces or line ends. These distances, as
// fractions of the font's size, tell where they belong.
const (
	wordGap = 0.15
	lineGap = 0.6
)

// A matrix is an affine transformation, in PDF's order.
type matrix [6]float64

var identity = translation(0, 0)

func translation(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y} }

func matrixOf(number func(int) float64) (m matrix) {
	for i := range m {
		m[i] = number(i)
	}
	return m
}

func (m matrix) times(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3],
		m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

type graphicsState struct {
	ctm                                            matrix
	font                                           *font
	size, charSpacing, wordSpacing, scale, leading float64
}

// A layout follows a page's drawing operators, and collects its text in the order that it is drawn.
// The library's own functions lose the spaces between words, and the text in forms.
type layout struct {
	fonts      map[string]*font // by their definition
	blank      map[string]bool  // the forms that have no text, such as the dots of a chart
	forms      int              // drawn so far
	state      graphicsState
	saved      []graphicsState
	text, line matrix
	end        matrix // where the last string ended, on the page
	out        strings.Builder
}

// draw interprets the contents of a page or a form.
func (l *layout) draw(contents, resources pdf.Value, depth int) {
	operators, err := operatorsOf(contents)
	named := map[string]*font{}
	pdf.Interpret(operators, func(stack *pdf.Stack, op string) {
		var args [6]pdf.Value
		for stack.Len() > 0 {
			if i, arg := stack.Len()-1, stack.Pop(); i < len(args) {
				args[i] = arg
			}
		}
		switch name := args[0].Name(); op {
		case "Tf":
			if named[name] == nil {
				named[name] = l.font(resources.Key("Font").Key(name))
			}
			l.state.font, l.state.size = named[name], args[1].Float64()
		case "Do":
			l.drawForm(resources.Key("XObject").Key(name), resources, depth)
		default:
			l.apply(op, args)
		}
	})
	if err != nil {
		panic(err)
	}
}

func (l *layout) font(definition pdf.Value) *font {
	key := definition.String()
	if l.fonts[key] == nil {
		l.fonts[key] = newFont(definition)
	}
	return l.fonts[key]
}

func (l *layout) drawForm(form, resources pdf.Value, depth int) {
	if form.Key("Subtype").Name() != "Form" || l.blank[form.String()] {
		return
	}
	if l.forms++; l.forms > maxForms || depth > maxDepth {
		panic(errComplex)
	}
	outer, before := l.state, l.out.Len()
	if m := form.Key("Matrix"); m.Len() == len(identity) {
		l.state.ctm = matrixOf(func(i int) float64 { return m.Index(i).Float64() }).times(outer.ctm)
	}
	if own := form.Key("Resources"); !own.IsNull() {
		resources = own
	}
	l.draw(form, resources, depth+1)
	l.state, l.blank[form.String()] = outer, l.out.Len() == before
}

func (l *layout) apply(op string, args [6]pdf.Value) {
	number := func(i int) float64 { return args[i].Float64() }
	switch s := &l.state; op {
	case "q":
		l.saved = append(l.saved, *s)
	case "Q":
		if last := len(l.saved) - 1; last >= 0 {
			*s, l.saved = l.saved[last], l.saved[:last]
		}
	case "cm":
		s.ctm = matrixOf(number).times(s.ctm)
	case "BT":
		l.startLine(identity)
	case "Tm":
		l.startLine(matrixOf(number))
	case "TD":
		s.leading = -number(1)
		fallthrough
	case "Td":
		l.startLine(translation(number(0), number(1)).times(l.line))
	case "T*":
		l.nextLine()
	case "Tc":
		s.charSpacing = number(0)
	case "Tw":
		s.wordSpacing = number(0)
	case "Tz":
		s.scale = number(0) / 100
	case "TL":
		s.leading = number(0)
	case "Tj":
		l.show(args[0])
	case "'":
		l.nextLine()
		l.show(args[0])
	case `"`:
		s.wordSpacing, s.charSpacing = number(0), number(1)
		l.nextLine()
		l.show(args[2])
	case "TJ":
		for i := range args[0].Len() {
			l.show(args[0].Index(i))
		}
	}
}

func (l *layout) startLine(m matrix) { l.text, l.line = m, m }
func (l *layout) nextLine()          { l.startLine(translation(0, -l.state.leading).times(l.line)) }
func (l *layout) advance(by float64) { l.text = translation(by*l.state.scale, 0).times(l.text) }

// show draws a string, or moves back by a number of thousandths of the font's size.
func (l *layout) show(item pdf.Value) {
	s := &l.state
	if item.Kind() != pdf.String || s.font == nil {
		l.advance(-item.Float64() / 1000 * s.size)
		return
	}
	for code := range s.font.codes(item.RawString()) {
		glyph := s.font.glyph(code)
		l.separate(glyph.text)
		l.out.WriteString(glyph.text)
		l.advance(glyph.width * s.size)
		l.end = l.text.times(s.ctm)
		if l.advance(s.charSpacing); code == " " {
			l.advance(s.wordSpacing)
		}
	}
}

// separate writes the space or line end that belongs before the next glyph.
func (l *layout) separate(next string) {
	at := l.text.times(l.state.ctm)
	zoom := math.Hypot(at[0], at[1])
	unit := zoom * zoom * math.Abs(l.state.size)
	dx, dy := at[4]-l.end[4], at[5]-l.end[5]
	along, across := (dx*at[0]+dy*at[1])/unit, (dy*at[0]-dx*at[1])/unit
	switch {
	case math.Abs(across) > lineGap:
		l.out.WriteByte('\n')
	case (along > wordGap || along < -2) && next != " " && !strings.HasSuffix(l.out.String(), " "):
		l.out.WriteByte(' ')
	}
}
