package machine

import "os"

// ReadFile is [ReadCSV] for a path. Without one it returns nil, which stands for the built-in rules.
func ReadFile(path string) (*Catalog, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return ReadCSV(path, file)
}
