package machine

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

const maxFileBytes = 16 << 20

// A column puts a cell, which is not empty, into a type.
type column func(t *Type, cell string) error

var columns = map[string]column{
	"category":               text(func(t *Type) *string { return &t.Category }),
	"generation":             text(func(t *Type) *string { return &t.Generation }),
	"cpu_maker":              text(func(t *Type) *string { return &t.CPUMaker }),
	"gpu_name":               text(func(t *Type) *string { return &t.GPUName }),
	"vcpu":                   count(func(t *Type, n int64) { t.CPUs = n }),
	"memory_mib":             count(func(t *Type, n int64) { t.MemoryMiB = n }),
	"local_nvme_gb":          count(func(t *Type, n int64) { t.LocalDiskGB = n }),
	"pods":                   count(func(t *Type, n int64) { t.Pods = n }),
	"allocatable_cpu_m":      count(func(t *Type, n int64) { t.allocatableMilliCPU = n }),
	"allocatable_memory_mib": count(func(t *Type, n int64) { t.allocatableMiB = n }),
	"memory_gib":             decimal(func(t *Type, x float64) { t.MemoryMiB = int64(x * 1024) }),
	"usd_per_hour":           decimal(func(t *Type, x float64) { t.Price = x }),
	"spot_usd_per_hour":      decimal(func(t *Type, x float64) { t.SpotPrice = x }),
	"arch": func(t *Type, cell string) error {
		if t.Arch = architectures[strings.ToLower(cell)]; t.Arch == "" {
			return errors.New("must be amd64 or arm64")
		}
		return nil
	},
}

// deviceColumns differ from the rest in that an empty cell means none.
var deviceColumns = map[string]v1.ResourceName{"nvidia_gpu": NvidiaGPU, "amd_gpu": AMDGPU, "neuron": Neuron, "efa": EFA, "pod_eni": PodENI}

var architectures = map[string]string{amd64: amd64, "x86_64": amd64, "x64": amd64, arm64: arm64, "aarch64": arm64}

func text(field func(*Type) *string) column {
	return func(t *Type, cell string) error {
		*field(t) = cell
		return labelValue(cell)
	}
}

func labelValue(cell string) error {
	if len(content.IsLabelValue(cell)) > 0 {
		return errors.New("cannot be the value of a label")
	}
	return nil
}

var (
	grouped   = regexp.MustCompile(`^[1-9]\d{0,2}([.,]\d{3})+$`)
	plain     = regexp.MustCompile(`^(\d{1,9}(\.\d*)?|\.\d+)([eE][-+]?\d+)?$`)
	ornaments = strings.NewReplacer("$", "", " ", "", "\u00a0", "", "\u202f", "", "'", "")
	marks     = strings.NewReplacer(".", "", ",", "")
)

// number reads one as a spreadsheet shows it, whose last point or comma is the decimal mark.
func number(cell string) (float64, error) {
	if at := strings.LastIndexAny(cell, ".,"); at >= 0 {
		if strings.Count(cell, cell[at:at+1]) > 1 {
			return 0, errors.New("is not a number")
		}
		cell = marks.Replace(cell[:at]) + "." + cell[at+1:]
	}
	x, err := strconv.ParseFloat(cell, 64)
	if err != nil || !plain.MatchString(cell) || x >= 1e9 {
		return 0, errors.New("must be a number from 0 to 999,999,999")
	}
	return x, nil
}

func decimal(set func(*Type, float64)) column {
	return func(t *Type, cell string) error {
		x, err := number(ornaments.Replace(cell))
		set(t, x)
		return err
	}
}

func count(set func(*Type, int64)) column {
	return func(t *Type, cell string) error {
		if cell = ornaments.Replace(cell); grouped.MatchString(cell) {
			cell = marks.Replace(cell)
		}
		x, err := number(cell)
		if set(t, int64(x)); x != float64(int64(x)) {
			return errors.New("must be a whole number")
		}
		return err
	}
}

// ReadCSV reads a file of types, which is called name in errors. It takes what spreadsheets
// save: UTF-8 or UTF-16, any line ending, and commas, semicolons or tabs between cells.
func ReadCSV(name string, in io.Reader) (*Catalog, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: a file of machines may have at most %d MiB", name, maxFileBytes>>20)
	}
	rows := newRows(string(data))
	var header []string
	catalog := &Catalog{listed: map[string]*Type{}}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		switch {
		case cmp.Or(row...) == "":
		case header == nil:
			header, err = readHeader(row)
		default:
			err = catalog.add(header, row)
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
	if len(catalog.listed) == 0 {
		return nil, fmt.Errorf("%s: it lists no machine types", name)
	}
	return catalog, nil
}

func newRows(text string) *csv.Reader {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	first, rest, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	if strings.HasPrefix(first, "sep=") { // Excel's hint
		text = "\n" + rest
	}
	rows := csv.NewReader(strings.NewReader(text))
	rows.FieldsPerRecord = -1
	rows.Comma = slices.MaxFunc([]rune(",;\t"), func(a, b rune) int { return strings.Count(first, string(a)) - strings.Count(first, string(b)) })
	return rows
}

func readHeader(row []string) ([]string, error) {
	for i, title := range row {
		if !strings.Contains(title, "/") {
			row[i] = strings.ReplaceAll(strings.ToLower(title), " ", "_")
		}
		if title != "" && slices.Contains(row[:i], row[i]) {
			return nil, fmt.Errorf("there are two columns %q", title)
		}
	}
	if !slices.Contains(row, "type") {
		return nil, errors.New("the first row must name the columns, and one must be \"type\"")
	}
	return row, nil
}

// add starts from what the rules know of a type, so that a row may give only a price.
func (c *Catalog) add(header, row []string) error {
	if len(row) > len(header) && cmp.Or(row[len(header):]...) != "" {
		return fmt.Errorf("this row has %d cells, and there are %d columns", len(row), len(header))
	}
	row = append(row, make([]string, max(0, len(header)-len(row)))...)
	name := row[slices.Index(header, "type")]
	switch {
	case name == "" || labelValue(name) != nil:
		return fmt.Errorf("type: %q is not the name of a machine type", name)
	case c.listed[name] != nil:
		return fmt.Errorf("%s is listed twice", name)
	}
	t := new(*cmp.Or(c.Lookup(name), Named(name)))
	devices := map[v1.ResourceName]int64{}
	maps.Copy(devices, t.Devices)
	t.Devices, t.Labels = devices, map[string]string{}
	for i, title := range header {
		var err error
		switch cell, device := row[i], deviceColumns[title]; {
		case device != "":
			err = count(func(t *Type, n int64) { t.Devices[device] = n })(t, cmp.Or(cell, "0"))
		case cell == "":
		case columns[title] != nil:
			err = columns[title](t, cell)
		case strings.Contains(title, ".") && strings.Contains(title, "/") && len(content.IsLabelKey(title)) == 0:
			t.Labels[title], err = cell, labelValue(cell)
		}
		if err != nil {
			return fmt.Errorf("%s: %q %w", title, row[i], err)
		}
	}
	maps.DeleteFunc(t.Devices, func(_ v1.ResourceName, n int64) bool { return n == 0 })
	switch {
	case t.CPUs == 0 || t.MemoryMiB == 0 || t.Arch == "":
		return fmt.Errorf("%s needs vcpu, memory_mib and arch, since berth does not know the type", name)
	case t.allocatableMilliCPU > t.CPUs*1000 || t.allocatableMiB > t.MemoryMiB:
		return fmt.Errorf("%s has more allocatable than it has in all", name)
	}
	c.listed[name] = t
	return nil
}
