package source

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/words"
)

// Files says which files to read. Only Paths is required.
type Files struct {
	Paths     []string // files, folders, URLs, or "-" for Stdin
	Recursive bool     // look in the folders' folders too, as is always done for a cluster
	Found     bool     // the files were found by looking, so one that holds no Kubernetes object is no error
	Stdin     io.Reader
	Namespace string // for objects that name none; "default" if empty

	// Validate, if set, finds the faults of kinds that the readers know nothing of, such as node pools.
	Validate func(runtime.Object) field.ErrorList

	// Adapters describe custom kinds of a cluster, as do any among its files.
	Adapters []*unstructured.Unstructured

	Warn     func(message string)
	Progress func(done, total int) // in bytes
}

func (f Files) namespace() string { return cmp.Or(f.Namespace, "default") }

func (f Files) validate(object runtime.Object) field.ErrorList {
	if errs := validateAdapter(object); len(errs) > 0 || f.Validate == nil {
		return errs
	}
	return f.Validate(object)
}

func (f Files) names() string {
	var names []string
	for _, path := range f.Paths {
		names = append(names, file{path: path}.name())
	}
	return strings.Join(names, ", ")
}

type file struct {
	path  string
	size  int
	found bool // in a folder, rather than named
}

func (f Files) list(cluster bool) ([]file, error) {
	var files []file
	for _, path := range f.Paths {
		if path == "-" || words.IsURL(path) {
			files = append(files, file{path: path})
			continue
		}
		matches := []string{path}
		if _, err := os.Stat(path); err != nil {
			// Windows shells leave patterns to the program.
			if matches, _ = filepath.Glob(path); matches == nil {
				return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
			}
		}
		for _, match := range matches {
			found, err := listPath(match, f.Recursive || cluster)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		}
	}
	return files, nil
}

func listPath(root string, recursive bool) ([]file, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []file{{path: root, size: int(info.Size())}}, nil
	}
	var files []file
	root += string(filepath.Separator) // so that a link to a folder is followed
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (!recursive || isBookkeeping(entry.Name())):
			return filepath.SkipDir
		case entry.IsDir() || strings.HasPrefix(entry.Name(), "._"): // macOS leaves these beside each file
		case IsManifestName(path), isKustomizationFile(path):
			info, err := os.Stat(path)
			if err != nil {
				return err
			}
			files = append(files, file{path: path, size: int(info.Size()), found: true})
		}
		return nil
	})
	if err == nil && files == nil {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", filepath.Clean(root))
	}
	return files, err
}

// IsManifestName reports whether a file in a folder is one to read.
func IsManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")))
}

// isBookkeeping spots Git's folder, and those behind the links of a mounted ConfigMap.
func isBookkeeping(folder string) bool { return folder == ".git" || strings.HasPrefix(folder, "..") }

// StdinName is what reports call standard input.
const StdinName = "<stdin>"

// name is what reports call the file.
func (f file) name() string {
	if f.path == "-" {
		return StdinName
	}
	return words.WithoutSecrets(f.path)
}

func (f file) open(ctx context.Context, stdin io.Reader) (io.ReadCloser, error) {
	if f.path == "-" {
		return io.NopCloser(stdin), nil
	}
	if !words.IsURL(f.path) {
		in, err := os.Open(f.path)
		return in, errors.Unwrap(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.path, nil)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, errors.New(response.Status)
	}
	return response.Body, nil
}

// text unzips a file if need be, and turns it into UTF-8.
func text(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped := new(inflation)
		var err error
		if unzipped.Reader, err = gzip.NewReader(meter{buffered, func(n int) { unzipped.zipped += n }}); err != nil {
			return nil, err
		}
		buffered = bufio.NewReader(unzipped)
	}
	if first, err := buffered.Peek(1); err == nil && first[0] < utf8.RuneSelf {
		return buffered, nil // no byte-order mark, so there is no need to copy it all twice more
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop)), nil
}

// A meter reports each read.
type meter struct {
	io.Reader
	add func(bytes int)
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.add(n)
	return n, err
}

// readFiles decodes the files, and returns the values in order, in batches.
func readFiles[T any](ctx context.Context, f Files, p *pipeline[T]) ([][]T, error) {
	files, err := f.list(p.cluster)
	if err != nil {
		return nil, err
	}
	done, total := 0, 0
	for _, file := range files {
		total += file.size
	}
	advance := func(bytes int) {
		if done += bytes; f.Progress != nil && done <= total {
			f.Progress(done, total)
		}
	}

	var values [][]T
	var faults []*Error
	var skipped []string
	for _, file := range files {
		if len(faults) >= maxFaults {
			break
		}
		start := done
		r, err := readFile(ctx, file, f.Stdin, advance, p)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.name(), err)
		}
		foreign := len(r.faults) > 0 && len(r.values) == 0 && !slices.ContainsFunc(r.faults, func(e *Error) bool { return !e.foreign && (!e.clutter || !p.cluster) })
		if (file.found || f.Found) && foreign {
			skipped, r.warnings, r.faults = append(skipped, file.path), nil, nil
		}
		if !file.found && len(files) > 1 && done == start {
			r.warnings = append(r.warnings, file.name()+" is empty") // as a command that failed leaves it
		}
		if f.Warn != nil {
			for _, warning := range r.warnings {
				f.Warn(warning)
			}
		}
		values, faults = append(values, r.values...), append(faults, r.faults...)
	}
	if f.Warn != nil && skipped != nil {
		f.Warn("skipped what holds no Kubernetes object: " + words.List(skipped, maxFaults))
	}
	return values, joinFaults(faults)
}

func readFile[T any](ctx context.Context, f file, stdin io.Reader, advance func(int), p *pipeline[T]) (result[[]T], error) {
	raw, err := f.open(ctx, stdin)
	if err != nil {
		return result[[]T]{}, err
	}
	defer raw.Close()
	in, err := text(meter{raw, advance})
	if err != nil {
		return result[[]T]{}, err
	}
	return p.read(in, f.name())
}
