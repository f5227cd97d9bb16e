// Package landlock is the executor for a Linux machine that grants no namespaces.
//
// Commands find everything at its host path. Landlock decides which files they
// may open. It leaves sockets, signals and the attributes of files largely
// alone, so the sandbox's first process, package supervisor, decides those.
package landlock
