package kubetest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// A Process is a running child. On Linux it cannot outlive its parent.
type Process struct {
	Pid int
	Log string // the file that takes its standard output and error

	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// StartProcess runs a program until it or the cluster is stopped. Its log is named after it.
func (c *Cluster) StartProcess(program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(c.Dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, dieWithParent()
	p := &Process{Log: log.Name(), cmd: cmd, done: make(chan struct{})}

	started := make(chan error)
	go func() {
		// The kernel ties the child to the thread that started it, so that thread must last.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	p.Pid = cmd.Process.Pid
	c.onStop(p.Stop)
	return p, nil
}

// Stop kills the process, with no chance to clean up, and waits until it is gone.
func (p *Process) Stop() {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.done
}

// Signal sends the process a signal.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Done is closed once the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

func (p *Process) running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end, and returns an error unless its exit status was 0.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Tail returns the end of the log.
func (p *Process) Tail() string {
	log, err := os.ReadFile(p.Log)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4096):])
}

// WaitReady waits until probe succeeds, and gives up at once if the process ends.
func (p *Process) WaitReady(ctx context.Context, probe func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Eventually(ctx, probe); err != nil {
		return fmt.Errorf("%s did not become ready: %w\n%s", filepath.Base(p.cmd.Path), err, p.Tail())
	}
	return nil
}

// patience is long because it is only spent on a failure, and test machines are busy.
const patience = 3 * time.Minute

// Eventually calls check until it returns nil. It gives up, with check's last error,
// when ctx ends or, if ctx has no deadline, after three minutes.
func Eventually(ctx context.Context, check func(context.Context) error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var last error
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting: %w", last)
		case <-time.After(pause):
		}
	}
}

// FreePorts returns n different loopback ports that nothing listens on.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
