//go:build unix

// Package process measures what a program costs, from its start to its exit.
package process

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

// A Cost is the time and peak memory of one run.
type Cost struct{ Seconds, CPUSeconds, Mebibytes float64 }

func (c Cost) String() string {
	return fmt.Sprintf("%.2f s (%.2f s of CPU), %.0f MiB", c.Seconds, c.CPUSeconds, c.Mebibytes)
}

// A Command is a program whose standard output is thrown away.
type Command struct {
	Program string
	Args    []string
	Dir     string // "" for the working directory
	Stdin   io.Reader
	// MaxStatus is the highest exit status that is no failure.
	MaxStatus int
}

// Quickest runs the command several times, and returns the cost of the quickest run.
func (c Command) Quickest(runs int) (best Cost, err error) {
	for i := range runs {
		cost, err := c.Run()
		if err != nil {
			return Cost{}, err
		}
		if i == 0 || cost.Seconds < best.Seconds {
			best = cost
		}
	}
	return best, nil
}

// Run runs the command once.
func (c Command) Run() (Cost, error) {
	if err := forgetOwnPeak(); err != nil {
		return Cost{}, err
	}
	cmd := exec.Command(c.Program, c.Args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = c.Dir, c.Stdin, os.Stderr
	start := time.Now()
	err := cmd.Run()
	elapsed, state := time.Since(start), cmd.ProcessState
	if status := state.ExitCode(); status < 0 || status > c.MaxStatus {
		return Cost{}, fmt.Errorf("%v: %w", cmd, err)
	}
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss) / (1 << 10) // Linux counts KiB
	if runtime.GOOS == "darwin" {
		peak /= 1 << 10 // and macOS bytes
	}
	return Cost{elapsed.Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), peak}, nil
}

// forgetOwnPeak is needed because on Linux a child's peak memory starts at its parent's.
func forgetOwnPeak() error {
	if runtime.GOOS != "linux" {
		return nil
	}
	debug.FreeOSMemory()
	const resetPeak = "5" // see proc_pid_clear_refs(5)
	return os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0)
}
