package report

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// startBrowser runs the Chromium that CHROMIUM names, or the one on the PATH.
func startBrowser(t testing.TB) context.Context {
	if testing.Short() {
		t.Skip("-short starts no browser")
	}
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("install chromium, or set CHROMIUM: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(3*time.Minute), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Getuid() == 0), // Chromium refuses to start as root with one
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// A tab shows one report. Its test fails if the page requests anything, throws, or runs into its own security policy.
type tab struct {
	testing.TB
	ctx context.Context
	url string
}

func openTab(t testing.TB, browser context.Context, write func(io.Writer) error) *tab {
	t.Helper()
	var html strings.Builder
	if err := write(&html); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, []byte(html.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := chromedp.NewContext(browser)
	p := &tab{t, ctx, "file://" + filepath.ToSlash(path)}
	p.do(chromedp.EmulateViewport(1440, 860))

	if _, err := chromedp.Call(ctx, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"}); err != nil {
		t.Fatal(err)
	}

	var mu sync.Mutex
	var faults []string
	loads := 0
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if loads++; !strings.HasSuffix(e.Request.URL, "/report.html") {
				faults = append(faults, "request for "+e.Request.URL)
			}
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			faults = append(faults, e.Entry.Text)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		mu.Lock()
		defer mu.Unlock()
		if loads == 0 {
			t.Error("not even the request for the page was heard")
		}
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	p.do(chromedp.Navigate(p.url))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.Fatal(err)
	}
}

func (p *tab) press(keys ...string) {
	p.Helper()
	p.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// search presses "/" and types. Unlike press, it sends the key and its character as one event, as a keyboard does.
func (p *tab) search(keys ...string) {
	p.Helper()
	if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"}); err != nil {
		p.Fatal(err)
	}
	p.press(keys...)
}

func (p *tab) click(selector string) {
	p.Helper()
	if p.eval("document.querySelector(`"+selector+"`)?.checkVisibility()") != "true" { // Click would wait for it
		p.Fatalf("there is no %s to click", selector)
	}
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

func (p *tab) eval(expression string) string {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.Fatal(err)
	}
	return value
}

func (p *tab) await(promise string) string {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("("+promise+").then(String)", chromedp.EvalAwaitPromise))
	if err != nil {
		p.Fatal(err)
	}
	return value
}

// travel runs a statement that changes the address, and waits for the page to have heard.
func (p *tab) travel(statement string) {
	p.Helper()
	p.await(`new Promise((done) => { addEventListener("popstate", done); ` + statement + ` })`)
}

func (p *tab) clipboard() string {
	p.Helper()
	allow := browser.SetPermissionParams{Permission: &browser.PermissionDescriptor{Name: "clipboard-read"}, Setting: "granted"}
	if _, err := chromedp.Call(p.ctx, browser.SetPermission, allow); err != nil {
		p.Fatal(err)
	}
	return p.await("navigator.clipboard.readText()")
}

// text is what a reader sees in the elements that match, on one line.
func (p *tab) text(selector string) string {
	p.Helper()
	return strings.Join(strings.Fields(p.eval("[...document.querySelectorAll(`"+selector+"`)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join(' | ')")), " ")
}

func (p *tab) shows(selector string, wanted ...string) {
	p.Helper()
	got := p.text(selector)
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			p.Errorf("%s shows %q, without %q", selector, got, want)
		}
	}
}

func (p *tab) counts(selector, want string) {
	p.Helper()
	if got := p.eval("[...document.querySelectorAll(`" + selector + "`)].filter((e) => e.checkVisibility()).length"); got != want {
		p.Errorf("%s of %s, want %s", got, selector, want)
	}
}

func (p *tab) prefer(scheme string) {
	p.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		p.Fatal(err)
	}
}

// work returns the processor time that the page has taken since it was opened, which a busy machine does not inflate.
func (p *tab) work() (seconds float64) {
	p.Helper()
	result, err := chromedp.Call(p.ctx, performance.GetMetrics, cdp.Empty{})
	if err != nil {
		p.Fatal(err)
	}
	for _, m := range result.Metrics {
		if m.Name == "TaskDuration" {
			seconds = m.Value
		}
	}
	return seconds
}

// photograph saves a screenshot in the directory that SCREENSHOTS names, if any.
func (p *tab) photograph(name string) {
	p.Helper()
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600)
		}
		if err != nil {
			p.Fatal(err)
		}
	}
}
