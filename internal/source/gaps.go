package source

import (
	"regexp"
	"strings"

	"github.com/berth-scheduler/berth/internal/object"
)

// storedGap matches the three sentences in which the first snapshots kept their gaps.
var storedGap = regexp.MustCompile(`^(?:no permission to (?:list|get) (\S+)|the cluster does not serve (?:(\S+)/)?\S+ (\S+):)`)

// gaps returns a snapshot's gaps in either form. A sentence of another shape is a gap in everything.
func (info *snapshotInfo) gaps() []object.Gap {
	gaps := info.Unlisted
	for _, text := range info.Gaps {
		gap := object.Gap{Text: text}
		if m := storedGap.FindStringSubmatch(text); m != nil {
			gap.Resource = strings.TrimSuffix(m[1]+m[3]+"."+m[2], ".")
		}
		gaps = append(gaps, gap)
	}
	return gaps
}
