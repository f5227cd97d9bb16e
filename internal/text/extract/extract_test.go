package extract_test

import (
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/extract"
	"github.com/paddock/paddock/internal/text/extract/pdftest"
)

func deflate(text string) string {
	var packed strings.Builder
	w := zlib.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestPDFText(t *testing.T) {
	t.Parallel()
	page := func(resources, contents string, more ...string) string {
		return pdftest.File("", append(pdftest.Page(resources, contents), more...)...)
	}
	cmap := pdftest.Stream("", `/CIDInit /ProcSet findresource begin 12 dict begin begincmap /CMapName /X def
		1 beginbfchar <0001> <FB01> endbfchar 2 beginbfrange <0002> <0003> <65E5> <0004> <0004> [<D83DDE00>] endbfrange
		endcmap CMapName currentdict /CMap defineresource pop end end`)
	for name, test := range map[string]struct{ file, want string }{
		"plain":           {pdftest.WithText(`caf\351`), "café"},
		"version 2, tail": {strings.Replace(pdftest.WithText("new"), "1.4", "2.0", 1) + strings.Repeat("\x00", 500), "new"},
		"gaps":            {page(pdftest.Helvetica, "BT /F 10 Tf 12 TL [(W) 80 (ord) -300 (two)] TJ (next) ' 100 0 Td (cell) Tj ET"), "Word two\nnext cell"},
		"rotated":         {page(pdftest.Helvetica, "0 1 -1 0 0 0 cm BT /F 10 Tf (up) Tj (right) Tj 0 -12 Td (again) Tj ET"), "upright\nagain"},
		"form":            {page(pdftest.Helvetica+" /XObject <</X 5 0 R>>", "/X Do", pdftest.Stream("/Subtype /Form", "BT /F 9 Tf (inner) Tj ET")), "inner"},
		"composite font":  {page("/Font <</F <</Subtype /Type0 /Encoding /Identity-H /ToUnicode 5 0 R>>>>", "BT /F 9 Tf <000100020004> Tj ET", cmap), "fi日😀"},
		"own encoding":    {page("/Font <</F <</FontDescriptor <</FontFile 5 0 R>>>>>>", "BT /F 9 Tf (3:14) Tj ET", pdftest.Stream("", "dup 58 /period put")), "3.14"},
		"inline image":    {page(pdftest.Helvetica, "BI /W 2 /H 1 ID )(\xff\nEI BT /F 9 Tf (Power BI / ID or EI ) Tj ET"), "Power BI / ID or EI"},
		"two streams": {pdftest.File("", "<</Pages 2 0 R>>", "<</Contents [3 0 R 4 0 R] /Resources <<"+pdftest.Helvetica+">>>>",
			pdftest.Stream("", "BT /F 9 Tf (joined) Tj"), pdftest.Stream("", "ET")), "joined"},
		"no predictor": {page(pdftest.Helvetica+" /XObject <</X 5 0 R>>", "/X Do",
			pdftest.Stream("/Subtype /Form /Filter /FlateDecode /DecodeParms <</Predictor 1>>", deflate("BT /F 9 Tf (plan) Tj ET"))), "plan"},
		"unknown escapes": {page(pdftest.Helvetica+` /Unit (\ )`, `BT /F 9 Tf (a\\b\-c) Tj ET`), `a\b -c`},
		"wrong offsets":   {strings.ReplaceAll(pdftest.WithText("moved"), "endobj\n", "endobj\r\n"), "moved"},
		"many dots": {page(pdftest.Helvetica+" /XObject <</X 5 0 R>>", strings.Repeat("/X Do ", 10_001)+"BT /F 9 Tf (axis) Tj ET",
			pdftest.Stream("/Subtype /Form", "0 0 1 1 re f")), "axis"},
		"picture": {page("", "0 0 9 9 re f"), "[This page has no text. It may be a picture or a scan.]"},
	} {
		if got, err := extract.PDF(t.Context(), []byte(test.file)); err != nil || got != "[Page 1 of 1]\n"+test.want+"\n" {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestABadPDFOnlyGivesAnError(t *testing.T) {
	t.Parallel()
	testenv.SkipIfShort(t, "it starts processes and reads megabytes")
	whole, objects := pdftest.WithText("text"), pdftest.Page(pdftest.Helvetica, "")
	password := "/ID [(a) (a)] /Encrypt <</Filter /Standard /V 1 /R 2 /P -1 /O (" + strings.Repeat("o", 32) + ") /U (" + strings.Repeat("u", 32) + ")>>"
	for name, test := range map[string]struct{ file, want string }{
		"cut short":               {whole[:len(whole)/2], "damaged"},
		"only a header":           {"%PDF-", "damaged"},
		"password":                {pdftest.File(password, objects...), "encrypted"},
		"pages within themselves": {pdftest.File("", objects[0], "<</Type /Pages /Count 1 /Kids [2 0 R]>>"), "damaged"},
		"a form within itself":    {pdftest.File("", append(pdftest.Page("/XObject <</X 5 0 R>>", "/X Do"), pdftest.Stream("/Subtype /Form", "/X Do /X Do"))...), "too complex"},
		"a billion pages": {pdftest.File("", objects[0], "<</Kids ["+strings.Repeat("3 0 R ", 1000)+"]>>", "<</Kids ["+strings.Repeat("4 0 R ", 1000)+"]>>",
			"<</Kids ["+strings.Repeat("<<>> ", 1000)+"]>>"), "too complex"},
		"a table before itself": {strings.Replace(pdftest.File("/Prev 29", "<<>>"), "/Root 1 0 R", "", 1), "damaged"},
		"deep nesting":          {pdftest.File("", strings.Repeat("[", 1<<20)), "damaged"},
	} {
		if got, err := extract.PDF(t.Context(), []byte(test.file)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %.100q, %v; want %q", name, got, err, test.want)
		}
	}
}

func TestMarkdown(t *testing.T) {
	t.Parallel()
	got, err := extract.Markdown(t.Context(), []byte(`<base href="/v2/"><style>p {}</style><svg><title>icon</title></svg>
		<pre><code class="language-go">a &lt; b</code></pre><p>Use Vec&lt;T&gt; &amp; more.<ul><li><a href="x?y#z">link</a></ul>
		<table><tr><th>Key<th>Value<tr><td>a<td>1</table>`), "https://example.com/docs/page")
	want := "```go\na < b\n```\n\nUse Vec<T> & more.\n\n- [link](https://example.com/v2/x?y#z)\n\n| Key | Value |\n|---|---|\n| a | 1 |"
	if err != nil || got != want {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestMarkdownKeepsTheMeaning(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{
		"<p>Write &amp;lt; for &lt;.":                                       "Write &lt; for <.",
		"<p>10<sup>6</sup> bytes":                                           "10^6 bytes",
		"<table><tr><td>retries<td>3<tr><td><ul><li>one</table>":            "retries | 3",
		"<table><tr><th>Type<tr><td><code>a | b</code></table>":             "| `a \\| b` |",
		"<table><tr><td colspan=999999999 rowspan=999999999>a<td>b</table>": "| b |",
		"<base href=/" + strings.Repeat("a", 3000) + "/><a href=b>c</a>":    "[c](https://example.com/b)",
		"<button>Copy</button><button>Run</button>":                         "Copy Run",
	} {
		if got, err := extract.Markdown(t.Context(), []byte(page), "https://example.com/"); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s gave %q, %v; want %q", page, got, err, want)
		}
	}
}
