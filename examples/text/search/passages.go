package main

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensorlathe/lathe/examples/text/internal/plaintext"
)

var extensions = []string{".txt", ".md", ".rst"}

// passage is a paragraph of a file.
type passage struct {
	path       string
	line       int
	text       string
	embeddings [][]float32
}

// readFolder leaves out hidden files and folders. It logs each file that it cannot read, and goes on.
func readFolder(folder string) (passages []passage, err error) {
	if _, err := os.ReadDir(folder); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(folder, name)
		isHidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			log.Printf("skipping %s: %v", path, err)
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case !isHidden && !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			text, err := readFile(path)
			if err != nil {
				log.Printf("skipping %s: %v", path, err)
			}
			passages = append(passages, paragraphs(path, text)...)
		}
		return nil
	})
	if err == nil && len(passages) == 0 {
		err = fmt.Errorf("%s has no text in files that end in %s", folder, strings.Join(extensions, ", "))
	}
	return passages, err
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return plaintext.Read(file)
}

func paragraphs(path, text string) (passages []passage) {
	lines, start := append(strings.Split(text, "\n"), ""), 0
	for i, line := range lines {
		if strings.TrimSpace(line) != "" {
			continue
		}
		if start < i {
			passages = append(passages, passage{path: path, line: start + 1, text: strings.Join(lines[start:i], "\n")})
		}
		start = i + 1
	}
	return passages
}

// excerpt gives the passage's start, on one line.
func (p *passage) excerpt() string {
	const width = 70
	runes := []rune(strings.Join(strings.Fields(p.text), " "))
	if len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return string(runes)
}
