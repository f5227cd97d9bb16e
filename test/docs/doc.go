// Package docs tests the manual. It checks the links, follows the tutorials,
// and runs the commands and snippets on every other page.
package docs
