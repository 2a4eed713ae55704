package report

import (
	"errors"
	"strings"
	"testing"
)

func TestEscapes(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("web \x1b[2J\n\u202eé\xff"), `web \x1b[2J\n\u202eé\ufffd`},
		{ShellWord("shop/web-1"), "shop/web-1"},
		{ShellWord("it's $HOME"), `'it'\''s $HOME'`},
		{ShellWord(""), "''"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestPrinterAlignsAndEscapes(t *testing.T) {
	type name string
	var b strings.Builder
	p := NewPrinter(&b)
	p.Line("%s %s %s %d", name("a\r"), errors.New("b\x07"), Bad("c\t"), 4)
	p.Table("  ", [][]Span{
		{Plain("日本"), Plain("7").Right(), Plain("end")},
		{Plain("x\n"), Plain("100").Right()},
		{Plain("a last cell widens nothing")},
	})
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	want := `a\r b\a c\t 4
  日本    7  end
  x\n   100
  a last cell widens nothing
`
	if b.String() != want {
		t.Errorf("got\n%s\nwant\n%s", b.String(), want)
	}
}
