package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// warn tells the user something that is no part of the report.
func warn(cmd *cobra.Command, message string) {
	fmt.Fprintln(cmd.ErrOrStderr(), "warning:", printable(message))
}

// printable escapes what a terminal would obey instead of showing, bar line breaks and tabs.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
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
