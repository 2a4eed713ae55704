// Package report turns the answers of berth's commands into text, JSON, Markdown, SARIF and HTML.
//
// Text goes through a [Printer], which escapes whatever it is given, so that a
// name or label from a manifest cannot steer the terminal. Colour only ever
// repeats what the words say.
package report
