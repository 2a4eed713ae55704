package source

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/internal/source/rawjson"
	"github.com/berth-scheduler/berth/internal/words"
)

// Limits on one part of an input. The API server stores no object over a few megabytes.
const (
	maxPiece          = 256 << 20 // bytes of a document, or of an item of a list
	maxPieceValues    = 10_000_000
	maxObjectValues   = 250_000 // decoded, a value can take a hundred times its text
	maxLocated        = 4 << 20 // bytes of a piece in which the lines of fields are sought
	maxQuantityLength = 64
	maxExponentDigits = 2
)

// An overLimit error names the limit that was passed.
type overLimit string

func (e overLimit) Error() string { return string(e) }

// An allowance is how much of something all the files of one flag may use between them.
type allowance struct {
	limit    int64
	exceeded overLimit
	used     atomic.Int64
}

// spend returns an error from the moment that the limit is passed.
func (a *allowance) spend(n int) error {
	if a.used.Add(int64(n)) > a.limit {
		return a.exceeded
	}
	return nil
}

// A budget bounds a whole input, since parts that are each within their limits add up.
type budget struct {
	text      *allowance // bytes, once unzipped
	documents *allowance // and items of lists, empty or not
	aliased   *allowance // bytes by which aliases make documents more than freeGrowth times larger
	held      *allowance // bytes of items that wait for their list to state their type
	values    *allowance // of manifests, and of a cluster's objects that are larger than real ones
}

const (
	freeGrowth = 10
	// A cluster's ordinary objects share most of their parts, so only their number is bounded.
	ordinaryValues = 2000
)

const (
	maxManifestText = 128 << 20
	maxClusterText  = 64 << 30
)

func newBudget(text int64) *budget {
	over := func(limit int64, amount string) *allowance {
		return &allowance{limit: limit, exceeded: overLimit("the input is over the limit of " + amount)}
	}
	size := func(limit int64, of string) *allowance {
		return over(limit, resource.NewQuantity(limit, resource.BinarySI).String()+"B "+of)
	}
	count := func(limit int, of string) *allowance { return over(int64(limit), words.Number(limit)+" "+of) }
	return &budget{
		text:      size(text, "of text"),
		documents: count(5_000_000, "documents and list items"),
		aliased:   size(16<<20, "added by YAML aliases"),
		held:      size(1<<30, "of items that come before their kind is stated"),
		values:    count(5_000_000, "values"),
	}
}

// admit charges for an object that is about to be decoded, unless it has at most free values.
func (b *budget) admit(object []byte, free int) error {
	if len(object) <= 2*free || bytes.Count(object, []byte(","))+bytes.Count(object, []byte("{"))+bytes.Count(object, []byte("[")) <= free {
		return nil
	}
	switch n := countValues(object); {
	case n > maxObjectValues:
		return overLimit("this object is over the limit of " + words.Number(maxObjectValues) + " values")
	case n > free:
		return b.values.spend(n)
	}
	return nil
}

// countValues counts the members and elements of JSON, at every depth.
func countValues(text []byte) (n int) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			if i = rawjson.End(text, i) - 1; i < 0 {
				return n
			}
		case ',', '{', '[':
			n++
		}
	}
	return n
}

// Dumps shrink to a twentieth or so when zipped, and one line over and over to a thousandth.
const (
	maxZipRatio = 200
	zipSlack    = 32 << 20
)

// An inflation fails once a zipped stream has grown more than real ones do.
type inflation struct {
	io.Reader
	zipped, unzipped int
}

func (z *inflation) Read(p []byte) (int, error) {
	n, err := z.Reader.Read(p)
	if z.unzipped += n; z.unzipped > maxZipRatio*z.zipped+zipSlack {
		return n, fmt.Errorf("unzipped, this is over the limit of %d times its size", maxZipRatio)
	}
	return n, err
}

// A charged reader fails once its allowance is spent.
type charged struct {
	io.Reader
	*allowance
}

func (c charged) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if over := c.spend(n); over != nil {
		return n, over
	}
	return n, err
}

// isOutsize spots a quantity that would take minutes to parse or compare, such as 1e-999999999.
func isOutsize(quantity string) bool {
	quantity = strings.TrimSpace(quantity)
	_, exponent, _ := strings.Cut(strings.ToLower(quantity), "e")
	exponent = strings.TrimLeft(exponent, "+-0")
	if strings.Trim(quantity, "+-.0123456789eEinumkKMGTP") != "" {
		return false // it is no quantity, which the parser sees at once
	}
	return len(quantity) > maxQuantityLength || len(exponent) > maxExponentDigits
}

var errOutsize = fmt.Errorf("a quantity may have at most %d characters, and %d digits in its exponent", maxQuantityLength, maxExponentDigits)

var boundedQuantities = json.UnmarshalFromFunc(func(in *jsontext.Decoder, target *resource.Quantity) error {
	text, err := in.ReadValue()
	if err != nil {
		return err
	}
	if isOutsize(strings.Trim(string(text), `"`)) {
		return errOutsize
	}
	return target.UnmarshalJSON(text)
})

// quantityMaps name the mappings from which berth reads quantities in kinds that it has no Go type for.
var quantityMaps = []string{"size", "limits", "requests", "resources", "usage", "capacity", "allocatable", "overhead", "kubeReserved", "systemReserved", "evictionHard"}

// checkQuantities does for an untyped object what boundedQuantities does for the others.
func checkQuantities(value any, steps []string) error {
	switch value := value.(type) {
	case []any:
		for i, element := range value {
			if err := checkQuantities(element, append(steps, strconv.Itoa(i))); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := checkQuantities(value[key], append(steps, key)); err != nil {
				return err
			}
		}
	case string:
		if isOutsize(value) && slices.Contains(quantityMaps, steps[max(len(steps)-2, 0)]) {
			var at jsontext.Pointer
			for _, step := range steps {
				at = at.AppendToken(step)
			}
			return &json.SemanticError{JSONPointer: at, Err: errOutsize}
		}
	}
	return nil
}
