package cli

import (
	"os"
	"strings"

	"github.com/berth-scheduler/berth"
)

// targets reads arguments in either of kubectl's forms: KIND/NAME... or KIND NAME...
func (in *inputs) targets(args []string) ([]berth.Ref, error) {
	kind := ""
	if len(args) > 1 && !strings.Contains(args[0], "/") {
		if _, err := berth.ParseRef(args[0]+"/"+args[1], ""); err == nil {
			kind, args = args[0]+"/", args[1:]
		}
	}
	refs := make([]berth.Ref, len(args))
	for i, arg := range args {
		var err error
		if refs[i], err = berth.ParseRef(kind+arg, in.namespace()); err != nil {
			if _, missing := os.Stat(arg); missing == nil {
				return nil, unexpected(arg, filesNeedFlags)
			}
			return nil, err
		}
	}
	return refs, nil
}
