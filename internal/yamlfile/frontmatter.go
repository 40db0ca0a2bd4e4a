package yamlfile

import "regexp"

// FrontMatter matches the YAML that opens a Markdown file. Its group holds that YAML, on the same lines.
var FrontMatter = regexp.MustCompile(`(?s)^(\s*---[ \t]*\n.*?\n)---[ \t]*(?:\n|$)`)
