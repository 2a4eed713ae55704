package report

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// JSON writes an answer as indented JSON. Map keys are sorted, and a nil slice is [].
func JSON[T any](w io.Writer, answer T) error {
	err := json.MarshalWrite(w, answer, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w)
	return err
}
