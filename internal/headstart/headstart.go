// Package headstart shortens the hook's start. Only the main package imports it.
//
// A quarter of a hook's time goes to page faults, while the other packages initialise on
// one core. This one imports so little that it comes before most of them, and has an idle
// core ask the kernel for the heap's next pages. It changes no memory, and failure costs nothing.
package headstart
