// Berth decides where Kubernetes pods go.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
