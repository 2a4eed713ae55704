package cli

import (
	"errors"
	"os"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

// machines reads the file that --machines names. Without one it returns nil, which stands for the built-in rules.
func (in *inputs) machines() (*machine.Catalog, error) {
	if !in.cmd.Flags().Changed("machines") {
		return nil, nil
	}
	if in.machinesFile == "" {
		return nil, errors.New("--machines is empty")
	}
	file, err := os.Open(in.machinesFile)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return machine.ReadCSV(in.machinesFile, file)
}
