package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/berth-scheduler/berth/internal/report"
)

// warn tells the user something that is no part of the report.
func warn(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(message))
}

// printable escapes what a terminal would obey instead of showing, bar line breaks.
func printable(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = report.Safe(line)
	}
	return strings.Join(lines, "\n")
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// startProgress shows a bar on standard error if that is a terminal and the
// work is slow enough to notice. Any goroutine may call update. Call stop, which
// erases the bar, before printing anything else.
func startProgress(cmd *cobra.Command, label string) (update func(done, total int), stop func()) {
	if !isTerminal(cmd.ErrOrStderr()) {
		return func(int, int) {}, func() {}
	}
	var (
		mu      sync.Mutex
		showAt  = time.Now().Add(300 * time.Millisecond)
		display *mpb.Progress
		bar     *mpb.Bar
	)
	update = func(done, total int) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(showAt) {
			return
		}
		if bar == nil {
			display = mpb.New(mpb.WithOutput(cmd.ErrOrStderr()), mpb.WithWidth(40))
			bar = display.AddBar(0, mpb.PrependDecorators(decor.Name(label)), mpb.AppendDecorators(decor.Percentage()))
		}
		bar.SetTotal(int64(total), false)
		bar.SetCurrent(int64(done))
	}
	stop = func() {
		mu.Lock()
		defer mu.Unlock()
		if bar != nil {
			bar.Abort(true)
			display.Wait()
		}
	}
	return update, stop
}
