// Package pdftest writes small PDF files for tests.
package pdftest

import (
	"fmt"
	"strings"
)

// File returns a PDF of some objects, which are numbered from 1. The first is the catalog.
func File(trailer string, objects ...string) string {
	var body, table strings.Builder
	body.WriteString("%PDF-1.4\n")
	for i, object := range objects {
		fmt.Fprintf(&table, "%010d 00000 n \n", body.Len())
		fmt.Fprintf(&body, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	return fmt.Sprintf("%sxref\n0 %d\n0000000000 65535 f \n%strailer\n<</Size %[2]d /Root 1 0 R %[4]s>>\nstartxref\n%d\n%%%%EOF\n",
		&body, len(objects)+1, &table, trailer, body.Len())
}

// Stream returns a stream object.
func Stream(keys, data string) string {
	return fmt.Sprintf("<</Length %d %s>>\nstream\n%s\nendstream", len(data), keys, data)
}

// Page returns the objects of a document with one page. Further objects are numbered from 5.
func Page(resources, contents string) []string {
	return []string{
		"<</Type /Catalog /Pages 2 0 R>>", "<</Type /Pages /Count 1 /Kids [3 0 R] /Resources <<" + resources + ">>>>",
		"<</Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R>>", Stream("", contents),
	}
}

// Helvetica is the resource for a font named F.
const Helvetica = "/Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding>>>>"

// WithText returns a PDF with one line of text.
func WithText(text string) string {
	return File("", Page(Helvetica, "BT /F 12 Tf 72 720 Td ("+text+") Tj ET")...)
}
