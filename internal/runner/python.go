package runner

import (
	_ "embed"
	"os"
	"path/filepath"
	"runtime"
)

//go:embed python_host.py
var pythonHost string

// newPython is a pool whose program is the host, which loads the skill's file.
func newPython(s *setup) (Runner, error) {
	file := s.manifest.Run.Python
	if !filepath.IsAbs(file) {
		file = filepath.Join(s.Dir, file)
	}
	if _, err := os.Stat(file); err != nil {
		return nil, err
	}
	interpreter := "python3"
	if runtime.GOOS == "windows" {
		interpreter = "python"
	}
	return newPool(s, []string{interpreter, "-c", pythonHost, s.manifest.Run.Python})
}
