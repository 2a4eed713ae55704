package object

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestAnyUIDComesBackAsItWasGiven(t *testing.T) {
	for _, uid := range []types.UID{
		"", "u", "berth-1234567890", "berth-12345678901",
		"00000000-0000-0000-0000-000000000000", "15ccf2dd-2d4f-4fbc-a5f3-c227a62d70f4",
		"15CCF2DD-2D4F-4FBC-A5F3-C227A62D70F4", "15ccf2dd-2d4f-4fbc-a5f3_c227a62d70f4", "15ccf2dd-2d4f-4fbc-a5f3-c227a62d70fg",
	} {
		var id Identity
		if SetUID(&id, uid); id.UID() != uid || id.HasUID() != (uid != "") || id.On("n").UID() != uid {
			t.Errorf("%q came back as %q", uid, id.UID())
		}
	}
}

func TestTimesKeepTheirSecondOrGoToTheNearestEnd(t *testing.T) {
	for given, want := range map[string]string{
		"0001-01-01T00:00:00Z": "0001-01-01T00:00:00Z",
		"1969-12-31T00:00:00Z": "1970-01-01T00:00:00Z",
		"1970-01-01T00:00:00Z": "1970-01-01T00:00:00Z",
		"2099-03-01T12:34:56Z": "2099-03-01T12:34:56Z",
		"9999-01-01T00:00:00Z": "2106-02-07T06:28:13Z",
	} {
		parsed, _ := time.Parse(time.RFC3339, given)
		if got := TimeOf(parsed).Meta().Format(time.RFC3339); got != want {
			t.Errorf("%s came back as %s", given, got)
		}
	}
}
