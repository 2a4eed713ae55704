package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// postponeCollection puts off the first two garbage collections, and any more until [loadingEnded].
// Nearly all that loading a cluster allocates stays in use, so those that
// would come at each doubling from 4 MB find little to free.
var postponeCollection = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const (
		first = 4800 // at about 200 MB: the least heap that is collected scales with the percentage
		later = 300  // at four times what the one before leaves
	)
	usual := debug.SetGCPercent(first)
	afterCollection(func() {
		debug.SetGCPercent(later)
		afterCollection(func() {
			go func() {
				<-loaded
				debug.SetGCPercent(usual)
			}()
		})
	})
})

var (
	loaded       = make(chan struct{})
	loadingEnded = sync.OnceFunc(func() { close(loaded) })
)

// afterCollection calls f once the next garbage collection has ended.
func afterCollection(f func()) {
	runtime.AddCleanup(new(*byte), func(f func()) { f() }, f)
}
