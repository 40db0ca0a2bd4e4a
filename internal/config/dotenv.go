package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/joho/godotenv"

	"github.com/skillbus/skillbus/internal/yamlfile"
)

// LoadDotEnv sets the variables in a .env file that are not set already. No file is no error.
func LoadDotEnv(path string) error {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil // a folder of that name is usually a Python environment
	}
	data, err := yamlfile.Read(os.Open, path)
	if err != nil {
		return err
	}
	text, err := yamlfile.Text(path, data)
	if err != nil {
		return err
	}
	values, err := godotenv.Unmarshal(text + "\n")
	if err != nil { // its text quotes the file
		return fmt.Errorf("%s:%d: want NAME=value, with any quotes closed", path, brokenLine(text))
	}
	for name, value := range values {
		if _, set := os.LookupEnv(name); set {
			continue
		}
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: set %q: %w", path, name, err)
		}
	}
	return nil
}

// brokenLine finds the first line that starts no readable setting.
func brokenLine(text string) int {
	const longestValue = 200 // lines
	lines := strings.SplitAfter(text+"\n", "\n")
	start := 0
	for end := 1; end <= min(len(lines), start+longestValue); end++ {
		if _, err := godotenv.Unmarshal(strings.Join(lines[start:end], "")); err == nil {
			start = end
		}
	}
	return start + 1
}
