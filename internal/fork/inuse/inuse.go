// Package inuse tells whether a program has a file open for writing, or has locked it. Such a file must not be
// replaced: the program would go on writing to the old one, which nobody can reach.
package inuse

// Unnamed stands for a program that cannot be identified, such as another user's or one in a container.
const Unnamed = "another program"
