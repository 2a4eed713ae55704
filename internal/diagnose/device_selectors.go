package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// expressionOf returns one of a request's own selectors, on one line.
func expressionOf(s *devices.Supply, i int) string {
	if cel := s.Request.Selectors[i].CEL; cel != nil {
		return strings.Join(strings.Fields(cel.Expression), " ")
	}
	return ""
}

// UnmatchedDevices says why the class, or a selector, leaves no device.
func UnmatchedDevices(s *devices.Supply) string {
	i := slices.Index(s.Selected, 0)
	if s.InClass == 0 {
		return "no device in the cluster is of that class"
	}
	left := "the class's " + words.Count(s.InClass, "device")
	if i > 0 {
		left = "the " + words.Count(s.Selected[i-1], "device") + " that the earlier selectors leave"
	}
	text := fmt.Sprintf("the selector `%s` matches none of %s", expressionOf(s, i), left)
	if written, meant, ok := selectorSlip(s); ok {
		return text + fmt.Sprintf("; did you mean %q for %q?", meant, written)
	}
	var has []string
	for _, name := range slices.Sorted(maps.Keys(s.Offered)) {
		has = append(has, name+" is "+words.Series(s.Offered[name], "or", 4))
	}
	if len(has) > 0 {
		text += ", whose " + strings.Join(has, " and ")
	}
	return text
}

// selectorSlip looks, in the first selector that leaves no device, for a string that is nearly one that the devices have.
func selectorSlip(s *devices.Supply) (written, meant string, found bool) {
	i := slices.Index(s.Selected, 0)
	if i < 0 {
		return "", "", false
	}
	var values []string
	for _, name := range slices.Sorted(maps.Keys(s.Offered)) {
		values = append(values, s.Offered[name]...)
	}
	for n, literal := range strings.Split(strings.ReplaceAll(expressionOf(s, i), "'", `"`), `"`) {
		if n%2 == 0 || slices.Contains(values, literal) {
			continue
		}
		if meant, ok := nearmiss.Best(literal, values); ok {
			return literal, meant, true
		}
	}
	return "", "", false
}

// BrokenSelector says which selector does not compile, or fails on a device.
func BrokenSelector(s *devices.Supply) string {
	b, which := s.Broken, fmt.Sprintf("a selector of the class %s", s.Request.DeviceClassName)
	if !b.OfClass {
		which = fmt.Sprintf("the selector `%s`", expressionOf(s, b.Index))
	}
	cause, _, _ := strings.Cut(b.Err.Error(), "\n") // the rest draws the place
	if b.Device == (devices.DeviceName{}) {
		return fmt.Sprintf("%s does not compile (%s)", which, strings.TrimPrefix(cause, "compilation failed: ERROR: <input>:"))
	}
	return fmt.Sprintf("%s fails on the device %s/%s/%s (%s)", which, b.Device.Driver, b.Device.Pool, b.Device.Name, cause)
}
