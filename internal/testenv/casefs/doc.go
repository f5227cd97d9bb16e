// Package casefs gives tests a folder that treats names as a Mac's disk does: it
// keeps their spelling, and ignores letter case and Unicode normal form.
package casefs
