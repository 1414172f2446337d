// Package headstart shortens the hook's start. Only the main package imports it.
//
// A quarter of a hook's time goes to page faults. This package imports so little that it
// initialises before most others, and has Linux back the heap and the program with huge pages,
// each in place of five hundred small ones. It changes no memory, and failure costs nothing.
package headstart
