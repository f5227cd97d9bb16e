// Package xattr reads the extended attributes of open files, and knows how Linux
// keeps a default ACL in one.
package xattr
