package gendocs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/base/diag"
)

var (
	link        = regexp.MustCompile(`\]\(([^):\s]+)\)`) // Without a colon, it is within the repository.
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		for _, page := range diag.Must(filepath.Glob("../../../" + pattern)) {
			prose := code.ReplaceAllString(string(diag.Must(os.ReadFile(page))), "")
			for _, match := range link.FindAllStringSubmatch(prose, -1) {
				file, anchor, _ := strings.Cut(match[1], "#")
				target := page
				if file != "" {
					target = filepath.Join(filepath.Dir(page), file)
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
					t.Errorf("%s: no heading answers to %s", page, match[1])
				}
			}
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(string(diag.Must(os.ReadFile(page))), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
