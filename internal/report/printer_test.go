package report

import (
	"errors"
	"strings"
	"testing"
)

func TestWords(t *testing.T) {
	for _, c := range [][2]string{
		{Safe("web \x1b[2J\n\u202eé\xff"), `web \x1b[2J\n\u202eé\ufffd`},
		{ShellWord("shop/web-1"), "shop/web-1"},
		{ShellWord("it's $HOME"), `'it'\''s $HOME'`},
		{ShellWord(""), "''"},
		{Number(-123456), "-123,456"},
		{Count(1, "pod"), "1 pod"},
		{Count(1234567, "pod"), "1,234,567 pods"},
		{List([]string{"a", "b"}, 2), "a, b"},
		{List([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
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
