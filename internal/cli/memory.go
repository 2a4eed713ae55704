package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// postponeCollection puts the first garbage collection off until the heap nears
// 100 MB. Nearly all that loading a cluster allocates stays in use, so the
// collections that would come at each doubling from 4 MB find nothing to free.
var postponeCollection = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(2400) // the least heap that is collected scales with this
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
})
