package main

import (
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tensorlathe/lathe/examples/text/internal/texttest"
)

const tiny = texttest.Tiny + "/minilm"

func TestResultsAreTheOriginals(t *testing.T) {
	expected := texttest.Read(t, "minilm")
	e, err := loadEncoder(t.Context(), expected.Folder)
	if err != nil {
		t.Fatal(err)
	}
	defer e.model.Close()
	isClose := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }
	for _, want := range expected.Texts {
		if got := e.tokenizer.Encode(want.Text); !slices.Equal(got, want.IDs) {
			t.Errorf("%q has ids\n%v, want\n%v", want.Text, got, want.IDs)
		}
		got, err := e.embed(t.Context(), want.Text)
		if err != nil || len(got) != 1 || !slices.EqualFunc(got[0], want.Embedding, isClose) {
			t.Errorf("%q has embeddings\n%v (%v), want\n%v", want.Text, got, err, want.Embedding)
		}
	}
}

func search(t *testing.T, files map[string]string, queries string) (string, error) {
	t.Helper()
	tree, folder := fstest.MapFS{}, t.TempDir()
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(folder, tree); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := run(t.Context(), tiny, folder, strings.NewReader(queries), 1, &out)
	return filepath.ToSlash(strings.ReplaceAll(out.String(), folder+string(filepath.Separator), "")), err
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const text = "Say hello.\n \n\nWhy is\nthe sky blue?\n\nThe end"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	const want = "1.00  in/a.TXT:4  Why is the sky blue?\n1.00  in/a.TXT:1  Say hello.\n"
	for _, saved := range []string{text, wide, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		files := map[string]string{"in/a.TXT": saved, ".git/b.txt": text, "c.png": text, "empty.md": ""}
		if got, err := search(t, files, "why is the sky blue?\n\nsay hello.\n"); got != want || err != nil {
			t.Errorf("%q gives %q (%v), want %q", saved, got, err, want)
		}
	}
}

func TestTheEndOfALongParagraphIsFound(t *testing.T) {
	const window = 62
	text := "Hello\n\n" + strings.Repeat("?", 2*window) + "blue sky"
	got, err := search(t, map[string]string{"a.txt": text}, "blue sky")
	if !strings.HasPrefix(got, "1.00  a.txt:3  ???") || err != nil {
		t.Errorf("got %q (%v)", got, err)
	}
}

func TestAFileThatIsNotTextIsNamed(t *testing.T) {
	var logged strings.Builder
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	got, err := search(t, map[string]string{"a.txt": "caf\xe9", "b.txt": "sky"}, "sky")
	if got != "1.00  b.txt:1  sky\n" || err != nil || !strings.Contains(logged.String(), "a.txt: it is not text") {
		t.Errorf("got %q (%v), and logged %q", got, err, logged.String())
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for _, test := range []struct{ file, query, want string }{
		{"a.png", "sky", "has no text"},
		{"a.txt", strings.Repeat("? ", 63), "more than the 62 tokens"},
		{"a.txt", strings.Repeat("? ", 1<<16), "more than 64 KiB"},
	} {
		_, err := search(t, map[string]string{test.file: "sky"}, test.query)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}
