package cli

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strconv"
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

// complain prints why a command could not answer, with a line for each of several faults.
func complain(cmd *cobra.Command, err error) {
	if several, ok := err.(interface{ Unwrap() []error }); ok { // what wraps them has words of its own
		for _, fault := range several.Unwrap() {
			complain(cmd, fault)
		}
		return
	}
	text := strings.TrimSpace(err.Error())
	// Libraries quote an address, which need have no scheme, and the parts of it that they cannot parse.
	if flag := cmd.Flag("server"); flag != nil && loginOf(flag.Value.String()) != "" {
		login := loginOf(flag.Value.String())
		text = strings.NewReplacer(login, "", strings.Trim(strconv.Quote(login), `"`), "").Replace(text)
		if bad, ok := errors.AsType[*url.Error](err); ok && bad.Op == "parse" {
			text = "--server is not a valid address"
		}
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "error:", printable(text))
}

// loginOf returns the "user:password@" of an address, if it has one.
func loginOf(address string) string {
	if scheme, rest, found := strings.Cut(address, "://"); found && !strings.ContainsAny(scheme, ":@") {
		address = rest
	}
	return address[:strings.LastIndexByte(address, '@')+1]
}

var urlLogin = regexp.MustCompile(`://(?:[^/\s"]*|[^/\s":]*:[^\s"]*)@`)

// printable drops the logins of URLs, and escapes what a terminal or a CI system would obey instead
// of showing. The only lines that may follow the first are labelled ones, so no user's text starts a line.
func printable(text string) string {
	text = urlLogin.ReplaceAllString(strings.ReplaceAll(text, "\t", "  "), "://")
	var out strings.Builder
	for i, line := range strings.Split(text, "\n") {
		switch {
		case i == 0:
		case strings.HasPrefix(line, "help: "), strings.HasPrefix(line, "note: "):
			out.WriteString("\n")
		default:
			out.WriteString(`\n`)
		}
		out.WriteString(report.Safe(line))
	}
	return out.String()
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
