package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// postponeCollection puts off the first two garbage collections. Nearly all that
// loading a cluster allocates stays in use, so the collections that would come at
// each doubling from 4 MB find little to free.
var postponeCollection = sync.OnceFunc(func() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const (
		first  = 4800 // at about 200 MB: the least heap that is collected scales with the percentage
		second = 300  // at four times what the first one leaves
	)
	usual := debug.SetGCPercent(first)
	afterCollection(func() {
		debug.SetGCPercent(second)
		afterCollection(func() { debug.SetGCPercent(usual) })
	})
})

// afterCollection calls f once the next garbage collection has ended.
func afterCollection(f func()) {
	runtime.AddCleanup(new(*byte), func(f func()) { f() }, f)
}
